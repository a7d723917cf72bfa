# Bash completion for denserun. Commands, options and policy keys are asked of the program itself,
# so they are always those of the installed version.

_denserun_commands() { "$1" --help | sed -n '/^Subcommands:/I,$ s/^  \([a-z]\+\) .*/\1/p'; }

# PROGRAM [COMMAND]
_denserun_options() { "$@" --help | grep -e '^ *-' | grep -o -e '--[a-z-]\+' | sort -u; }

_denserun_keys() {
  "$1" policy 2>/dev/null |
    awk '/^\[\[/ { exit } /^\[/ { table = substr($1, 2, length($1) - 2) } / = / { print table "." $1 "=" }'
}

# Where this offers nothing, Bash completes file names.
_denserun() {
  local program=${1/#\~/$HOME} word=$2 previous=$3 candidates='' command
  if [[ $previous == --set ]]; then
    candidates=$(_denserun_keys "$program")
    compopt -o nospace 2>/dev/null
  elif [[ $word == -* ]]; then
    command=$(_denserun_commands "$program" | grep -xF -e "${COMP_WORDS[1]}")
    candidates=$(_denserun_options "$program" ${command:+"$command"})
  fi
  mapfile -t COMPREPLY < <(
    compgen -W "$candidates" -- "$word"
    if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
      compgen -W "$(_denserun_commands "$program")" -- "$word"
      compgen -f -- "$word"
    fi
  )
  ((COMP_CWORD > 1)) || compopt -o filenames 2>/dev/null || true
}

complete -o default -F _denserun denserun
