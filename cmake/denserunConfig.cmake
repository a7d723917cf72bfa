# Defines the target denserun::denserun and the function denserun_embed_policy.
include("${CMAKE_CURRENT_LIST_DIR}/denserunTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/EmbedPolicy.cmake")
