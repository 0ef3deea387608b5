# The manual's code, whose `#>` lines are what it prints.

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
