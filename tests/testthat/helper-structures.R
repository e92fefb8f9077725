# Simulated answers of known structure, and the course on which compareStructures() would race them.

draw_binary <- function(logits) as.data.frame((logits > rlogis(length(logits))) + 0)

spread_items <- function(levels) t(t(levels) + seq(-1.2, 1.2, length.out = ncol(levels)))

course_of <- function(data, itemGroup = NULL, testlet = NULL, Q = NULL, type = "auto") {
  table <- as_table(data)
  input <- structure_input(table, NULL, read_sample(table), type, NULL, quote(f(data = data)))
  design <- structure_design(Q, itemGroup, testlet, input$responses)
  new_course(
    sorted_persons(input$responses),
    list(classes = 8, factors = 6, effect = 1, types = input$types, design = design)
  )
}

quick_structures <- function(..., reps = 0) compareStructures(..., reps = reps, seed = 1)
