# The manual: its lists of what works, and its code, whose `#>` lines are what it prints.

test_that("the R page lists what the sweep finds to work", {
  page <- paste(readLines(repository_file("docs", "r.md")), collapse = " ")
  listed <- function(heading) {
    text <- regmatches(page, regexpr(paste0("\\*\\*", heading, ".*?  "), page, perl = TRUE))
    gsub("`", "", regmatches(text, gregexpr("`[^`]+`", text))[[1]])
  }
  cases <- swept(sweep_calls)
  expect_match(page, sprintf("run %d functions", length(unique(cases$name))))
  later <- cases$name %in% listed("From R 4.6")
  if (getRversion() >= "4.6") {
    expect_identical(unique(cases$outcome[later & !cases$recorded]), "right")
  } else {
    expect_match(page, sprintf("%.0f%% of the calls", 100 * mean(cases$outcome == "right")))
  }
  cases <- cases[!later, ]
  working <- function(cases) setdiff(cases$name, cases$name[cases$outcome != "right"])
  unrecorded <- working(cases[!cases$recorded, ])
  expect_setequal(listed("On any tensor"), working(cases))
  expect_setequal(listed("Only on a tensor that"), setdiff(unrecorded, working(cases)))
  expect_setequal(listed("Errors, on vectors or matrices"), setdiff(cases$name, unrecorded))
})

test_that("the R page's examples print what the page says", {
  page <- readLines(repository_file("docs", "r.md"))
  fences <- grep("^```", page)
  starts <- fences[page[fences] == "```r"]
  lines <- page[unlist(Map(seq, starts + 1, fences[match(starts, fences) + 1] - 1))]
  folder <- tempfile()
  dir.create(folder)
  home <- setwd(folder)
  on.exit(setwd(home))
  code <- parse(text = lines)
  printed <- capture.output(source(exprs = code, local = new.env(), print.eval = TRUE))
  expect_identical(trimws(printed, "right"), sub("^#> ?", "", grep("^#>", lines, value = TRUE)))
})
