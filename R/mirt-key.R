# Reading the answers, and scoring them from a key.

# as_responses(), plus the item columns as `given`, all `columns` of the table and, where there is a
# key, `key`: the `coding` of the raw answers and each item's `right` code (NA if it is not keyed).
mirt_responses <- function(data, items, weights, key) {
  table <- as_table(data)
  given <- select_items(table, items, named_column(weights, table))
  check_limit(length(given), mirt_limits$items, "items", "data")
  names <- list(given = given, columns = names(table))
  if (is.null(key)) {
    return(c(as_responses(table, given, weights), names))
  }
  key <- mirt_read_key(key, c(names, list(coding = stats::setNames(as.list(given), given))))
  responses <- c(as_responses(table, given, weights, directed = given[is.na(key)]), names)
  key <- key[names(responses$coding)]
  right <- unlist(Map(function(item, answer) {
    match(answer, c(item$keys, tolower(item$labels)))[1] - 1L
  }, responses$coding, key)) %% category_counts(responses$coding)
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
  responses$coding[unseen] <- list(code_item(0L, "", TRUE, TRUE))
  responses$coding <- drop_constant_items(responses$coding, 2)
  kept <- names(responses$coding)
  responses$key <- list(coding = raw[kept], right = right[kept])
  responses$codes <- mirt_score(responses$codes[, kept, drop = FALSE], responses$key)
  responses$dropped <- setdiff(given, kept)
  subset_responses(responses, has_answer(responses$codes))
}

# The right answers as they are matched, by item.
mirt_read_key <- function(key, responses) {
  if (is.matrix(key) && nrow(key) == 1) key <- key[1, ]
  if (is.list(key) && all(lengths(key) == 1)) key <- vapply(key, mirt_key_text, "")
  if (!is.atomic(key) || length(key) == 0 || !is.null(dim(key))) {
    abort_argument("key", "a vector or a one-row table with the right answer to each item", key)
  }
  mirt_by_item(stats::setNames(mirt_key_text(key), names(key)), responses, "key", NA)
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

mirt_new_responses <- function(fit, newdata) {
  key <- fit$responses[["key"]]
  responses <- match_responses(newdata, key$coding %||% fit$responses$coding)
  responses$codes <- mirt_score(responses$codes, key)
  responses
}
