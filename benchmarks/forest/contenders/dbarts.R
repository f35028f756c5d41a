# Fits dbarts, then serves the requests on stdin: "predict" or "resume".
# Arrays travel as files of doubles, in R's order; each step is answered by a line on stdout.
arguments <- commandArgs(trailingOnly = TRUE)
path <- function(name) file.path(arguments[1], name)
options <- eval(str2lang(arguments[2]))
read <- function(name) readBin(path(name), "double", file.size(path(name)) / 8)
write <- function(name, array) invisible(writeBin(as.double(array), path(name)))
answer <- function(...) { cat(..., "\n"); flush(stdout()) }

library(dbarts)
y <- read("y")
x <- matrix(read("x"), nrow = length(y))
fixed <- list(quote(x), quote(y), keeptrees = TRUE, keeptrainfits = FALSE, combinechains = FALSE, verbose = FALSE)
seconds <- system.time(model <- do.call(bart, c(fixed, options)))
write("sigma", model$sigma)
answer(seconds[["elapsed"]], seconds[["user.self"]] + seconds[["sys.self"]])

requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1))) {
  seconds <- system.time(switch(request,
    predict = write("draws", predict(model, matrix(read("x"), ncol = ncol(x)), combineChains = FALSE)),
    resume = model$fit$run(0L, options$ndpost, updateState = FALSE)
  ))
  answer(seconds[["user.self"]] + seconds[["sys.self"]])
}
