# Reads lines of a Fashion-MNIST label and ten scores, and names the best-scoring class.
BEGIN { split("T-shirt,trouser,pullover,dress,coat,sandal,shirt,sneaker,bag,ankle boot", name, ",") }
NF == 11 {
  best = 2
  for (i = 3; i <= NF; i++) if ($i > $best) best = i
  printf "image %d: %-10s (%s)\n", NR, name[best - 1], best - 2 == $1 ? "right" : "wrong: " name[$1 + 1]
}
