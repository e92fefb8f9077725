# The candidate models of compareStructures(). The structures-*.R files are the only ones that call
# across families.

structure_kinds <- c("categorical", "dimensional", "mixed")

# A candidate's form. `traits`, `slopes`, `groups` and `testlets` may name those of the course.
#   family    "lca", "mirt" or "saltus"
#   factors   the number of exploratory traits
#   slopes    "free", "equal" within a trait, or equal within the parts of a set
#   differ    what classes differ in: the "trait", the "items" by a shift each, or "all"
#   groups    the item groups that classes shift together
#   link      "graded" or "partial", for ordered items; in fitLCA() "partial" or "nominal"
#   guessing  "none", "one" for all binary items, or "free"
new_form <- function(...) {
  change_form(list(
    family = "mirt", classes = 1, factors = 1, traits = "", slopes = "free", density = "normal",
    differ = "trait", link = "graded", guessing = "none", testlets = "", groups = "",
    covariance = "varying"
  ), ...)
}

change_form <- function(form, ...) replace(form, ...names(), list(...))

form_kind <- function(form) {
  if (form$classes == 1) {
    "dimensional"
  } else if (form$family == "lca" || form$density == "points") {
    "categorical"
  } else {
    "mixed"
  }
}

count_traits <- function(form, course) ncol(course$sets[[form$traits]]) %||% form$factors

# The names of the sets and testlets that the form takes from the data.
found_in <- function(form) {
  used <- c(form$traits, form$slopes, form$groups)
  c(unique(used[startsWith(used, "found")]), setdiff(form$testlets, c("", "given")))
}

# In BIC units: twice the logarithm of the number of ways in which they might have been chosen.
search_cost <- function(form, course) {
  items <- length(course$binary)
  sum(vapply(found_in(form), function(name) {
    if (name == form$testlets) {
      return(testlet_cost(course$testlets[[name]]))
    }
    parts <- ncol(course$sets[[name]])
    2 * (items * log(parts) - lfactorial(parts))
  }, 0))
}

# Labels differ wherever the models do.
form_label <- function(form, course) {
  count <- count_traits(form, course)
  traits <- paste(c(
    count, if (form$density %in% names(mirt_bends)) form$density,
    if (form$factors > 1) "exploratory", if (count > 1) "traits" else "trait",
    if (form$traits != "") c("by", set_label(form$traits))
  ), collapse = " ")
  paste(collapse = ", ", c(
    form_population(form, traits, count),
    switch(form$slopes,
      free = NULL,
      equal = "equal slopes",
      paste("slopes by", set_label(form$slopes))
    ),
    if (form$covariance == "equal") "equal spreads",
    if (course$linked) form_link_label(form),
    c(one = "common guessing", free = "guessing")[setdiff(form$guessing, "none")],
    if (form$testlets != "") testlet_label(form$testlets)
  ))
}

set_label <- function(name) {
  switch(name,
    groups = "item group",
    dimensions = "dimension",
    both = "dimension and group",
    foundSlopes = "level",
    "found group"
  )
}

testlet_label <- function(name) {
  if (name == "given") "testlets" else sub("testlets", "testlet set ", name)
}

group_label <- function(name) {
  if (name == "groups") "item groups" else paste(substring(name, 6), "found groups")
}

form_population <- function(form, traits, count) {
  classes <- paste(form$classes, "classes")
  if (form$classes == 1) {
    traits
  } else if (form$family == "saltus") {
    c(paste("Saltus,", classes, "on", group_label(form$groups)), if (count > 1) traits)
  } else if (form_kind(form) == "mixed") {
    differ <- c(trait = "that differ on", items = "with", all = "with their own slopes on")
    c(
      paste(classes, differ[[form$differ]], traits),
      if (form$groups != "") paste("shifts by", group_label(form$groups))
    )
  } else if (form$family == "lca" || form$differ == "items") {
    classes
  } else if (count == 1) {
    paste(form$classes, "ordered classes")
  } else {
    paste(classes, "placed on", traits)
  }
}

form_link_label <- function(form) {
  if (form$family == "lca") {
    c(partial = "ordinal", nominal = "nominal")[[form$link]]
  } else {
    c(graded = "graded", partial = "partial credit")[[form$link]]
  }
}
