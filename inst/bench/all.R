# Reruns every benchmark, each in a fresh R process. It takes over an hour, nearly all of it in the
# peers. docs/benchmarks.md lists what they need.
scripts <- c(
  "saltus.R", "saltus-studies.R", "lca.R", "mixtures.R", "taxo.R", "taxo-accuracy.R", "mirt.R",
  "mirt-composite.R", "structures.R", "verbs.R", "threads.R"
)
status <- vapply(scripts, function(script) {
  cat("\n# ", script, "\n", sep = "")
  path <- system.file("bench", script, package = "saltus")
  system2(file.path(R.home("bin"), "Rscript"), shQuote(path))
}, 0L)
quit(status = max(status))
