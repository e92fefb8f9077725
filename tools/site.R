# Builds the website in site/, with the pages of docs/ that the README links to. It needs pkgdown,
# and saltus installed. Run it from the package root:
#   Rscript tools/site.R
pkgdown::build_site(install = FALSE, new_process = FALSE, preview = FALSE)
dir.create("site/docs", showWarnings = FALSE)
for (page in Sys.glob("docs/*.md")) {
  text <- gsub("\\]\\(([a-z]+)\\.md", "](\\1.html", readLines(page, encoding = "UTF-8"))
  title <- sub("^# ", "", text[1])
  pkgdown::render_page(".", "title-body", list(
    pagetitle = title, body = commonmark::markdown_html(text[-1], extensions = "table")
  ), sub("md$", "html", page))
}
