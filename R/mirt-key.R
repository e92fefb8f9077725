# Reading the answers, and scoring them from a key.

# as_responses(), plus the item columns as `given`, all `columns` of the table and, where there is a
# key, `key`: the `coding` of the raw answers and each item's `right` code (NA if it is not keyed).
mirt_responses <- function(data, items, weights, key, na = NULL, reverse = NULL,
                           weightType = "auto") {
  table <- as_table(data, na = na)
  weights <- read_sample(table, weights, weightType)
  given <- select_items(table, items, named_column(weights, table))
  check_limit(length(given), mirt_limits$items, "items", "data")
  names <- list(given = given, columns = names(table))
  if (is.null(key)) {
    return(c(as_responses(table, given, weights, reverse = reverse), names))
  }
  key <- mirt_read_key(key, c(names, list(coding = rlang::set_names(given))), !is.null(items))
  responses <- rlang::try_fetch(
    as_responses(table, given, weights, directed = given[is.na(key)], reverse = reverse),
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
  raw <- responses$coding
  responses$coding[!is.na(key)] <- list(code_item(0:1, "", TRUE, TRUE))
  if (any(unseen)) {
    warn_saltus(c(
      "Nobody gave the answer in {.arg key} to {.val {names(key)[unseen]}}.",
      i = "Left out of the analysis. Check the key, which has {.val {unname(key[unseen])}}."
    ), "items")
  }
  responses$coding <- drop_constant_items(responses$coding[!unseen], 2)
  kept <- names(responses$coding)
  responses$key <- list(coding = raw[kept], right = right[kept])
  responses$codes <- mirt_score(responses$codes[, kept, drop = FALSE], responses$key)
  responses$dropped <- setdiff(given, kept)
  subset_responses(responses, has_answer(responses$codes))
}

# The right answers as they are matched, by item. Unless the user has `chosen` the items, a key with
# names must have them all.
mirt_read_key <- function(key, responses, chosen) {
  if (is.matrix(key) && nrow(key) == 1) key <- key[1, ]
  if (is.matrix(key) || is.data.frame(key)) key <- mirt_read_key_table(key, responses$given)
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

mirt_new_responses <- function(fit, newdata, na) {
  newdata <- as_new_table(newdata, names(fit$responses$coding), na, fit$responses$na)
  key <- fit$responses[["key"]]
  responses <- match_responses(newdata, key$coding %||% fit$responses$coding)
  responses$codes <- mirt_score(responses$codes, key)
  responses
}
