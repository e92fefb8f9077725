# Reading the answers, and scoring them from a key.

# as_responses(), plus the item columns as `given`, all `columns` of the table and, where there is a
# key, `key`: the `coding` of the raw answers and each item's `right` code (NA if it is not scored).
# Nominal and nested items are not scored. Those with a key are the `options`, and it is their first
# category.
mirt_responses <- function(data, items, weights, key, na = NULL, reverse = NULL,
                           weightType = "auto", exclude = NULL, keep = TRUE, item_type = "auto") {
  table <- as_table(data, na = na)
  weights <- read_sample(table, weights, weightType)
  given <- select_items(table, items, c(exclude, named_column(weights, table)))
  if (any(given %in% exclude)) {
    abort_saltus(
      "{.val {intersect(given, exclude)}} cannot be both an item and a covariate or group."
    )
  }
  check_limit(length(given), mirt_limits$items, "items", "data")
  names <- list(given = given, columns = names(table))
  unread <- c(names, list(coding = rlang::set_names(given)))
  nominal <- mirt_asked_types(item_type, unread) %in% c("nominal", "nested")
  read <- function(directed) {
    as_responses(table, given, weights, directed = given[directed], keep = keep, reverse = reverse)
  }
  if (is.null(key)) {
    return(c(read(!nominal), names))
  }
  key <- mirt_read_key(key, unread, !is.null(items))
  responses <- rlang::try_fetch(
    read(is.na(key) & !nominal),
    saltus_error_direction = function(error) {
      abort_saltus(c(
        "{.arg key} has no answer for {.val {error$item}}, whose answers are in no clear order.",
        i = "Add it to {.arg key}, make it an ordered factor, or leave it out with {.code items =}."
      ))
    }
  )
  check_unused(c(reverse = any(!is.na(key[responses$reversed]))), "on items that have a key")
  responses <- c(responses, names)
  key <- key[names(responses$coding)]
  right <- unlist(Map(mirt_right_code, responses$coding, key))
  unseen <- !is.na(key) & is.na(right)
  if (sum(unseen) > sum(!is.na(key)) / 2) {
    abort_saltus(c(
      "Nobody gave the answer in {.arg key} to {sum(unseen)} of the items.",
      i = "For {.val {names(key)[unseen][1]}} the key is {.val {key[unseen][[1]]}}, and the answers
           are {.val {responses$coding[unseen][[1]]$labels}}. Data that are already scored need no
           key."
    ))
  }
  options <- !is.na(right) & names(key) %in% given[nominal] & category_counts(responses$coding) > 2
  responses <- mirt_put_first(responses, which(options), right + 1L)
  responses$options <- if (any(options)) names(key)[options]
  right[options] <- NA
  raw <- responses$coding
  responses$coding[!is.na(key) & !options] <- list(code_item(0:1, "", TRUE, TRUE))
  if (any(unseen)) {
    warn_saltus(c(
      "Nobody gave the answer in {.arg key} to {.val {names(key)[unseen]}}.",
      i = "Left out of the analysis. Check the key, which has {.val {unname(key[unseen])}}.",
      i = if (any(nchar(key[unseen]) > 1)) mirt_two_keys_advice
    ), "items")
  }
  responses$coding <- drop_constant_items(responses$coding[!unseen], 2)
  kept <- names(responses$coding)
  responses$key <- list(coding = raw[kept], right = right[kept])
  responses$codes <- responses$codes[, kept, drop = FALSE]
  responses$key$doubtful <- mirt_doubtful_keys(responses)
  responses$codes <- mirt_score(responses$codes, responses$key)
  responses$dropped <- setdiff(given, kept)
  subset_responses(responses, has_answer(responses$codes))
}

mirt_two_keys_advice <- "An item with two right answers must be scored beforehand, as in
  {.code data$Q1 <- ifelse(is.na(data$Q1), NA, data$Q1 %in% c(\"A\", \"C\"))}, and have NA in
  {.arg key}."

# The scored items on which the choosers of some other option do better on the remaining items than
# those of the key, as "item (option over key)". The lead must be three standard errors, or be
# significant at 5% where the key's choosers are also significantly below average. The `responses`
# still hold the options.
mirt_doubtful_keys <- function(responses) {
  key <- responses$key
  items <- which(!is.na(key$right))
  rows <- spread_rows(nrow(responses$codes), 5e5 %/% ncol(responses$codes))
  codes <- responses$codes[rows, items, drop = FALSE]
  weights <- if (is.null(responses$survey)) responses$weights[rows] else rep(1, length(rows))
  right <- t(t(codes) == key$right[items])
  right <- t(t(right) - colSums(weights * right, TRUE) / colSums(weights * !is.na(right)))
  total <- rowSums(right, na.rm = TRUE)
  answered <- rowSums(!is.na(right))
  unlist(lapply(seq_along(items), function(j) {
    used <- !is.na(codes[, j]) & answered > 2
    rest <- ((total - right[, j]) / (answered - 1))[used]
    sums <- rowsum(weights[used] * outer(rest, 0:2, `^`), codes[used, j])
    options <- as.integer(rownames(sums))
    keyed <- match(key$right[[items[j]]], options)
    n <- sums[, 1]
    means <- sums[, 2] / n
    variance <- sum(sums[, 3] - n * means^2, na.rm = TRUE) / max(sum(n) - length(n), 1)
    lead <- (n >= 10) * (means - means[keyed]) / sqrt(max(variance, 1e-12) * (1 / n + 1 / n[keyed]))
    below <- (sum(sums[, 2]) / sum(n) - means[keyed]) /
      sqrt(max(variance, 1e-12) * (1 / n[keyed] - 1 / sum(n)))
    if (any(lead > 3 | pmin(lead, below) > stats::qnorm(0.95), na.rm = TRUE)) {
      labels <- key$coding[[items[j]]]$labels[options + 1]
      sprintf("%s (%s over %s)", names(items)[j], labels[which.max(lead)], labels[keyed])
    }
  }))
}

mirt_key_problem <- function(fit) {
  doubtful <- c(fit$responses[["key"]]$doubtful, composite_doubtful_keys(fit))
  if (length(doubtful) > 0) {
    sprintf(
      paste(
        "The key is doubtful where those who chose another option are abler than those who chose",
        "the key: %s."
      ),
      format_names(doubtful, 12)
    )
  }
}

# Makes each of the `items` start with its category in `first`.
mirt_put_first <- function(responses, items, first) {
  fields <- c("labels", "keys", "values")
  for (j in items) {
    order <- union(first[[j]], seq_along(responses$coding[[j]]$labels))
    responses$coding[[j]][fields] <- lapply(responses$coding[[j]][fields], `[`, order)
    responses$codes[, j] <- order(order)[responses$codes[, j] + 1L] - 1L
  }
  responses
}

# The right answers as they are matched, by item. Unless the user has `chosen` the items, a key with
# names must have them all.
mirt_read_key <- function(key, responses, chosen) {
  if (is.matrix(key) && nrow(key) == 1) key <- key[1, ]
  if (is.matrix(key) || is.data.frame(key)) key <- mirt_read_key_table(key, responses$given)
  several <- c(
    if (is.list(key)) (names(key) %||% responses$given)[lengths(key) > 1],
    names(key)[duplicated(names(key)) & nzchar(names(key))]
  )
  if (length(several) > 0) {
    abort_saltus(c(
      "{.arg key} has more than one answer for {.val {unique(several)}}.", i = mirt_two_keys_advice
    ))
  }
  if (is.list(key) && all(lengths(key) == 1)) key <- vapply(key, mirt_key_text, "")
  if (!is.atomic(key) || length(key) == 0 || !is.null(dim(key))) {
    abort_argument("key", "a vector or a table with the right answer to each item", key)
  }
  answers <- mirt_by_item(stats::setNames(mirt_key_text(key), names(key)), responses, "key", NA)
  if (!chosen && !is.null(names(key))) match_item_names(responses$given, names(key), "key")
  answers
}

# One row with a column per item; or a row per item, with its answer and perhaps its name.
mirt_read_key_table <- function(key, items) {
  given <- as_table(key, "key")
  plain <- read_columns(given, names(given), "item")
  filled <- !blank_rows(plain)
  if (sum(filled) == 1 && !"item" %in% loose_name(names(given))) {
    return(as.list(plain[filled, !blank_columns(plain), drop = FALSE]))
  }
  sheet <- read_item_sheet(key, "key", items)
  table <- sheet$table
  if (ncol(table) > 1 && !is.null(sheet$names)) table[sheet$numbering] <- NULL
  if (ncol(table) == 2 && is.null(sheet$names)) {
    sheet$names <- as.character(table[[1]])
    table <- table[2]
  }
  if (ncol(table) != 1) {
    abort_saltus(c(
      "{.arg key} has {nrow(given)} row{?s} and {ncol(given)} columns.",
      i = "Give one row with a column per item, or two columns: the item and its right answer.",
      i = "If its file has title rows, read it again with {.code header = TRUE} and {.arg skip}."
    ))
  }
  if (!is.null(sheet$names)) match_item_names(items, sheet$names, "key")
  stats::setNames(table[[1]], sheet$names)
}

# The code of the right `answer` among an item's categories, or NA. Readers of a one-row table turn
# the options T and F into TRUE and FALSE, which reach here as 1 and 0.
mirt_right_code <- function(item, answer) {
  spellings <- c(item$keys, text_key(item$labels), chartr("tf", "10", item$keys))
  (match(answer, spellings) - 1L) %% length(item$keys)
}

mirt_key_text <- function(x) {
  text <- trim_text(category_keys(x))
  ifelse(text %in% c("true", "false"), as.character(as.integer(text == "true")), text)
}

mirt_score <- function(codes, key) {
  for (j in which(!is.na(key$right))) codes[, j] <- as.integer(codes[, j] == key$right[[j]])
  codes
}

# The reverse, for simulated data: a wrong answer is any of the other options.
mirt_unscore <- function(codes, key) {
  for (j in which(!is.na(key$right))) {
    wrong <- setdiff(seq_along(key$coding[[j]]$labels) - 1L, key$right[[j]])
    drawn <- wrong[sample.int(length(wrong), nrow(codes), replace = TRUE)]
    codes[, j] <- ifelse(codes[, j] == 1L, key$right[[j]], drawn)
  }
  codes
}

# The `responses` and `covariates` of the persons to score: those of `newdata` who have their group
# and covariates, or by default the fit's.
mirt_persons <- function(fit, newdata = NULL, na = NULL, group = NULL) {
  if (is.null(newdata)) {
    check_unused(c(group = !is.null(group)), "without newdata")
    return(list(responses = fit$responses, covariates = mirt_fit_covariates(fit)))
  }
  newdata <- as_new_table(newdata, names(fit$responses$coding), na, fit$responses$na)
  key <- fit$responses[["key"]]
  responses <- match_responses(newdata, key$coding %||% fit$responses$coding)
  responses$codes <- mirt_score(responses$codes, key)
  covariates <- mirt_new_covariates(fit$model, newdata, group)
  complete <- !is.na(covariates$group + rowSums(covariates$v) + rowSums(covariates$w))
  responses <- subset_responses(responses, complete[responses$rows])
  covariates <- mirt_subset_covariates(covariates, responses$rows)
  if (identical(fit$model$by, "group")) mirt_check_calibrated(fit$model, responses, covariates)
  list(responses = responses, covariates = covariates)
}

mirt_check_calibrated <- function(model, responses, covariates) {
  unknown <- rowsum(
    composite_unseen(model)[model$slots$kind == "d", ] + 0,
    model$slots$item[model$slots$kind == "d"]
  )
  unknown <- unknown + (!model$seen & (model$free | !"slopes" %in% model$equal))
  at <- which(t(unknown > 0)[covariates$group, , drop = FALSE] & !is.na(responses$codes), TRUE)
  if (nrow(at) > 0) {
    abort_saltus(c(
      "Row {responses$rows[at[1, 1]]} of {.arg newdata} answers
       {.val {names(model$types)[at[1, 2]]}}, which the fit never saw in group
       {.val {model$labels[covariates$group[at[1, 1]]]}}.",
      i = "Make that answer NA, or let the groups share the item."
    ))
  }
}
