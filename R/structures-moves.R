# How the race of compareStructures() gets from one form to the next.

# The forms that may follow `form` by one move.
next_forms <- function(form, move, course) {
  values <- function(field, ...) {
    lapply(setdiff(c(...), form[[field]]), function(value) replace(form, field, value))
  }
  given <- intersect(c("groups", "dimensions", "both"), names(course$sets))
  found <- paste0("found", min(count_traits(form, course) + 1, course$factors))
  guessing <- c("one", if (form$guessing == "one") "free")
  switch(move,
    classes = values("classes", min(form$classes + 1, course$classes)),
    fewer = values("classes", max(form$classes - 1, 2)),
    factors = values("factors", min(form$factors + 1, course$factors)),
    found = values("traits", intersect(found, names(course$sets))),
    traits = values("traits", given),
    dimensions = values("traits", intersect("dimensions", given)),
    slopes = values("slopes", slope_options(form, course, given)),
    link = if (course$linked) other_links(form, course),
    shape = values("density", "normal", names(mirt_bends)),
    guessing = values("guessing", if (any(course$binary)) guessing),
    testlets = values("testlets", "", utils::tail(names(course$testlets), 1)),
    differ = list(change_form(form, differ = "all", slopes = "free", groups = "")),
    spreads = values("covariance", "equal", "varying")
  )
}

# The Saltus model has no graded items. For those, a mixture whose shifts are tied stands in.
other_links <- function(form, course) {
  if (form$family == "lca") {
    list(change_form(form, link = setdiff(c("partial", "nominal"), form$link)))
  } else if (form$family != "saltus") {
    list(change_form(form, link = setdiff(c("partial", "graded"), form$link)))
  } else if (form$classes > 1 && !any(course$binary)) {
    list(change_form(form,
      family = "mirt", differ = "items", link = "graded", covariance = "varying"
    ))
  }
}

slope_options <- function(form, course, given) {
  sets <- if (form$family == "mirt") setdiff(c(given, "foundSlopes"), form$traits)
  if (!any(course$nominal)) c("equal", "free", sets)
}

thrifty <- function(course) if (any(course$nominal)) "free" else "equal"

# These are made again while they pay.
growing_moves <- c("classes", "fewer", "factors", "found", "guessing")

# All the moves that suit a form.
moves_of <- function(form) {
  if (form$family == "lca") {
    c("link", "classes", "fewer")
  } else if (form$family == "saltus") {
    staged <- if (form$classes > 1) c("classes", "fewer", "spreads")
    c(staged, "testlets", "dimensions", "slopes", "link")
  } else if (form$factors > 1) {
    c("link", "guessing")
  } else if (form$classes == 1) {
    c("link", "testlets", "guessing", "shape", "slopes")
  } else if (form$differ == "all" || (form$differ == "items" && form$density == "points")) {
    c("link", "classes", "fewer", "testlets")
  } else {
    c(
      "link", "testlets", "classes", "fewer", "slopes", "guessing",
      if (form$density == "normal") c("dimensions", if (form$differ == "items") "differ")
    )
  }
}

# A lineage is a first form, and the moves to try from it in order.
new_lineage <- function(form, ...) list(form = form, moves = c(...))

saltus_lineage <- function(groups, course, testlets = "") {
  form <- new_form(
    family = "saltus", classes = min(ncol(course$sets[[groups]]), course$classes), groups = groups,
    slopes = "equal", link = "partial", testlets = testlets
  )
  if (!any(course$nominal)) new_lineage(form, "slopes", "testlets", "classes", "dimensions", "link")
}

# Classes with a place on each trait of a set.
placed_lineage <- function(form, traits, course) {
  form <- new_form(
    classes = min(ncol(course$sets[[traits]]) + 1, course$classes), density = "points",
    traits = traits, slopes = thrifty(course), link = form$link, testlets = form$testlets
  )
  new_lineage(form, "classes", "slopes", "link")
}

# Those that open the race, cheap ones first. `trait` is the best form with one normal trait, whose
# link the others start with.
first_lineages <- function(course, trait) {
  like <- function(...) new_form(link = trait$link, ...)
  given <- function(...) intersect(c(...), names(course$sets))
  link <- if (course$linked) "partial" else "nominal"
  c(
    list(
      new_lineage(like(), "testlets", "guessing", "shape", "slopes"),
      new_lineage(new_form(family = "lca", classes = 2, link = link), "classes", "link"),
      new_lineage(like(), "found", "slopes"), new_lineage(like(), "traits", "slopes"),
      new_lineage(like(), "factors")
    ),
    lapply(given("groups", "found2"), saltus_lineage, course),
    list(new_lineage(like(classes = 2, density = "points"), "classes", "slopes")),
    lapply(given("groups", "dimensions"), placed_lineage, form = trait, course),
    if (length(course$testlets) > 0) {
      points <- like(classes = 2, density = "points", testlets = names(course$testlets))
      list(
        new_lineage(change_form(points, classes = min(3, course$classes)), "classes", "slopes"),
        new_lineage(change_form(points, differ = "items"), "classes")
      )
    },
    list(
      new_lineage(like(classes = 2), "testlets", "slopes", "dimensions"),
      new_lineage(like(classes = 2, differ = "items"), "testlets", "classes", "slopes")
    )
  )
}

# Lineages of the other kinds that share all else with `form`, so that it leads by its kind alone.
rival_lineages <- function(form, course) {
  if (form$family == "saltus" || form$groups != "") {
    return(saltus_rival_lineages(form, course))
  }
  as <- function(...) change_form(form, ...)
  if (form$family == "lca" || form$factors > 1 || form$differ != "trait") {
    link <- if (form$link == "nominal") "partial" else form$link
    like <- function(...) new_form(link = link, testlets = form$testlets, ...)
    classes <- max(form$classes, min(form$factors, course$classes))
    unordered <- like(classes = classes, density = "points", differ = "items")
    return(list(
      if (course$linked || form$testlets != "") new_lineage(unordered, "classes", "link"),
      new_lineage(change_form(unordered, density = "normal", slopes = thrifty(course)), "slopes"),
      if (form$traits != "") new_lineage(as(classes = 1, differ = "trait"), "shape")
    ))
  }
  grouped <- !form$traits %in% c("", "dimensions", "both")
  points <- as(classes = min(max(form$classes, 3), course$classes), density = "points")
  list(
    new_lineage(if (form$classes == 1) form else as(classes = 1, density = "normal"), "shape"),
    new_lineage(points, "classes"),
    if (grouped) {
      saltus_lineage(form$traits, course, form$testlets)
    } else {
      new_lineage(as(classes = 2, density = "normal"))
    }
  )
}

# A trait for each item group stands in for the stages.
saltus_rival_lineages <- function(form, course) {
  crossed <- form$traits != "" && form$groups == "groups" && "both" %in% names(course$sets)
  traits <- if (crossed) "both" else if (form$classes > 1) form$groups else form$traits
  single <- change_form(form, classes = 1, groups = "", differ = "trait", covariance = "varying")
  several <- change_form(single, traits = traits)
  list(
    new_lineage(change_form(single, family = "mirt"), "shape"),
    if (traits != "") new_lineage(change_form(several, family = "mirt"), "shape", "link"),
    if (form$testlets != "" && form$family == "saltus") new_lineage(several),
    if (traits != "") placed_lineage(form, traits, course)
  )
}

# The form with other testlets. Unordered classes take theirs in fitMIRT().
form_with_testlets <- function(form, name) {
  if (form$family == "lca") {
    link <- if (form$link == "partial") "partial" else "graded"
    form <- new_form(classes = form$classes, density = "points", differ = "items", link = link)
  }
  change_form(form, testlets = name)
}
