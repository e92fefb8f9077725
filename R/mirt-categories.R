# The categories of ordered items on their declared scale, and those of anchor items.
# Where some category of the scale is unused, an item's coding has the `places` of the others on the
# scale, counted from 0, and the scale's `size`. A threshold has the number of the place above it.

mirt_places <- function(item) item$places %||% (seq_along(item$labels) - 1L)

# The responses with their `places`, and with the unused categories that the terms in `fixed` need.
# `by_cell` says that the model has groups or classes.
mirt_declare_scales <- function(responses, table, item_type, fixed = NULL, by_cell = FALSE) {
  types <- mirt_asked_types(item_type, responses)
  keyed <- names(which(!is.na(responses[["key"]]$right)))
  items <- setdiff(names(types)[!types %in% c("nominal", "nested")], keyed)
  terms <- gsub("[[:space:]]", "", if (!inherits(fixed, "saltus_model")) names(fixed))
  if (length(terms) == 0) {
    items <- items[vapply(responses$coding[items], \(x) length(x$labels) > 2 || x$ordered, TRUE)]
  }
  ranges <- vapply(responses$coding[items], mirt_code_range, numeric(2))
  for (name in items) {
    item <- responses$coding[[name]]
    scale <- mirt_declared_scale(item, table, name, ranges)
    if (is.unsorted(match(item$keys, scale$keys), na.rm = TRUE)) scale <- reverse_coding(scale)
    places <- match(item$keys, scale$keys) - 1L
    if (anyNA(places) || is.unsorted(places)) next
    fixed_places <- mirt_fixed_thresholds(name, terms)
    # In d[item,1] of a binary item the 1 is a group or a class.
    binary <- length(places) == 2 && !item$ordered && (by_cell || length(fixed_places) == 0)
    if (binary || (by_cell && length(scale$keys) == 2)) next
    mirt_check_on_scale(name, fixed_places, scale)
    if (length(places) == length(scale$keys)) next
    # A partial-credit intercept is measured from the lowest category.
    from_lowest <- any(fixed_places <= places[1] | types[[name]] %in% c("gpcm", "pcm", "rasch"))
    kept <- sort(unique(c(places, fixed_places, if (from_lowest) 0L)))
    responses <- mirt_keep_places(responses, name, scale, places, kept)
  }
  responses
}

# Gives an item whose answers are at `places` on the `scale` a category at each place in `kept`.
mirt_keep_places <- function(responses, name, scale, places, kept) {
  item <- responses$coding[[name]]
  if (length(kept) > length(places)) {
    item[names(scale)] <- lapply(scale, `[`, kept + 1L)
    responses$codes[, name] <- match(places, kept)[responses$codes[, name] + 1L] - 1L
    if (!is.null(responses[["key"]])) responses$key$coding[[name]] <- item
  }
  responses$coding[[name]] <- c(item, list(places = kept, size = length(scale$keys)))
  responses
}

# The lowest and highest code of an item that counts in ones, or NA.
mirt_code_range <- function(item) {
  codes <- item$values
  counts <- is.numeric(codes) && all(codes == round(codes)) && any(abs(diff(codes)) == 1)
  if (counts) as.numeric(range(codes)) else c(NA_real_, NA_real_)
}

# Every category of an item, as a coding: the levels of a factor, or the codes of the widest item
# whose range holds this one's. Codes up to 15 are taken to start from 1, unless they start lower.
mirt_declared_scale <- function(item, table, name, ranges) {
  values <- item$values
  fields <- item[c("labels", "keys", "values", "scores")]
  if (is.factor(values) && nlevels(table[[name]]) > length(values)) {
    x <- read_columns(table, name, "item")[[1]]
    levels <- levels(x)[levels(x) %in% values | !text_key(levels(x)) %in% non_answers]
    if (is.ordered(x) || !attr(x, "sorted")) {
      values <- factor(levels, levels, ordered = is.ordered(x))
      fields <- list(
        labels = levels, keys = category_keys(levels), values = values,
        scores = category_scores(x, levels)
      )
    }
  } else if (!anyNA(ranges[, name])) {
    wider <- which(ranges[1, ] <= min(values) & ranges[2, ] >= max(values))
    ends <- ranges[, wider[which.max(ranges[2, wider] - ranges[1, wider])]]
    values <- seq(min(ends[1], if (ends[2] <= 15) 1), ends[2])
    seen <- match(values, item$values)
    fields <- list(
      labels = ifelse(is.na(seen), values, item$labels[seen]), keys = category_keys(values),
      values = values, scores = as.numeric(values)
    )
  }
  fields
}

# The numbers of an item's thresholds among the `terms`.
mirt_fixed_thresholds <- function(name, terms) {
  stem <- paste0("d[", gsub("[[:space:]]", "", name), ",")
  numbers <- sub("[],].*", "", substring(terms[startsWith(terms, stem)], nchar(stem) + 1))
  intersect(seq_len(50), as_number(numbers))
}

mirt_check_on_scale <- function(name, thresholds, scale) {
  if (any(thresholds >= length(scale$keys))) {
    abort_saltus(c(
      "{.arg fixed} has threshold {max(thresholds)} of {.val {name}}, but its answers show only the
       scale {format_order(scale$labels)}.",
      i = "Make the item an ordered factor with all its levels, used or not."
    ))
  }
}

# The coding that an anchor item has in the new data, from the `old` one, and the `category` that
# each of the `new` item's has in it. Labels count before the numbers behind them, as in `newdata`.
mirt_anchor_coding <- function(new, old, name, reversed) {
  values <- new$values
  if (!is.factor(values) && !identical(new$labels, as.character(values))) {
    attr(values, "labels") <- stats::setNames(values, new$labels)
  }
  values <- prefer_labels(values, old)
  category <- match_categories(values, old)
  if (reversed && is.unsorted(category, na.rm = TRUE)) {
    places <- mirt_places(old)
    if (any(places + rev(places) != (old$size %||% length(places)) - 1)) {
      abort_saltus(c(
        "{.arg reverse} cannot turn {.val {name}} onto the scale of the fit in {.arg fixed}, which
         lacks some of its categories.",
        i = "Recode the item as it was there."
      ))
    }
    old <- reverse_coding(old)
    category <- match_categories(values, old)
  }
  if (anyNA(category)) {
    abort_saltus(c(
      "Item {.val {name}} has the answer {.val {new$labels[is.na(category)]}}, which the fit in
       {.arg fixed} never saw.",
      i = "Merge it with a neighbour, or rename the item so that it is calibrated anew."
    ))
  }
  list(coding = old, category = category)
}

# The responses, with the items of an earlier `fit` coded as they were there, and the types to ask
# for. Its parameters would otherwise land on other categories or curves.
mirt_anchor_responses <- function(responses, item_type, fit) {
  fit <- earlier_fit(fit, "mirt_fit", "fixed")
  types <- mirt_asked_types(item_type, responses)
  shared <- intersect(names(types), names(fit$model$types))
  old <- fit$responses
  for (item in shared) {
    found <- mirt_anchor_coding(
      responses$coding[[item]], old$coding[[item]], item, item %in% responses$reversed
    )
    responses$codes[, item] <- found$category[responses$codes[, item] + 1L] - 1L
    responses$coding[[item]] <- found$coding
    if (isTRUE(is.na(responses[["key"]]$right[item]))) responses$key$coding[[item]] <- found$coding
  }
  responses$options <- union(setdiff(responses$options, shared), intersect(old$options, shared))
  responses$reversed <- union(responses$reversed, intersect(old$reversed, shared))
  types[shared] <- ifelse(types[shared] == "auto", fit$model$types[shared], types[shared])
  changed <- shared[mirt_item_types(types, responses)[shared] != fit$model$types[shared]]
  changed <- changed[types[changed] != "product"]
  if (length(changed) > 0) {
    abort_saltus(c(
      "{.val {changed[1]}} is {.val {fit$model$types[[changed[1]]]}} in {.arg fixed}, and
       {.arg itemType} makes it {.val {types[[changed[1]]]}}.",
      i = "Name the types of the new items alone."
    ))
  }
  list(responses = responses, item_type = types)
}
