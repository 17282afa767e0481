# Compares two outputs of `bench --kernels`, the older one first.
BEGIN { split("workload layout registers spills instructions", column, " ") }
NR == FNR { old[$1] = $0; next }
!($1 in old) { print $1 ": new"; next }
{
  split(old[$1], was)
  delete old[$1]
  changes = ""
  for (i = 2; i <= 5; ++i) if (was[i] != $i) changes = changes sprintf("  %s %s -> %s", column[i], was[i], $i)
  if (changes != "") { print $1 ":" changes; ++changed }
  ++both; registers += log($3 / was[3]); instructions += log($5 / was[5])
}
END {
  for (name in old) print name ": gone"
  printf "%d of %d kernels differ. Geometric means of new over old: registers %.3f, instructions %.3f\n",
    changed, both, exp(registers / both), exp(instructions / both)
}
