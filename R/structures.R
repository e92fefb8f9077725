#' Kinds or continua? Compare latent classes, traits and their mixture
#'
#' Compares models of three kinds on the same items, and gives one verdict with the probability that
#' it is right. The best model of each kind comes back as an ordinary fit.
#'
#' @section The candidates:
#' * **Categorical:** latent classes, and classes that each have one place on one or more traits.
#' * **Dimensional:** one or more traits, exploratory or with items of their own. One or two traits
#'   may be skewed, flat or heavy-tailed, since each of these shapes makes false classes.
#' * **Mixed:** classes with a trait inside, which differ in the trait, in the items' difficulties
#'   or in all their parameters; and Saltus models. They may have the dimensions of `Q`.
#'
#' So that no kind wins only by parsimony, each may have equal slopes, slopes by item group,
#' guessing, testlets, and graded or partial-credit items. Each also takes whatever structure you
#' give.
#'
#' Structure is also sought in the data: groups of items that load on one rotated axis, two levels
#' of slope, and testlets of up to five items. The *criterion* is BIC plus twice the logarithm of
#' the number of ways in which such structure could have been chosen (Chen and Chen, 2008). A model
#' grows, from the estimates of its neighbour, while its criterion falls and it may yet lead.
#'
#' @section The verdict:
#' Samples are simulated from the best model of each kind, with your missing answers, and all three
#' are fitted to each (Wagenmakers and others, 2004). The odds of one kind against another then
#' follow from its lead by the criterion, its lead by AIC, and how far the leader's lead falls short
#' of that in its own samples. The weights of these three were fitted to simulated studies, in which
#' each kind was true equally often and was marked enough to matter. `probability` is how often the
#' leading kind was the true one in such studies. So `"dimensional"` does not rule out classes that
#' are too faint for your items to show. Those studies had at least 300 persons and the equal of 8
#' binary items. With less, classes and traits fit alike, so the odds between them also go no
#' further than the data are unlike the loser's samples.
#'
#' The verdict is `"ambiguous"` if the probability is under 0.9, or if `classes` or `factors`
#' stopped a rival that was catching up. The printout gives the reason, and how many persons would
#' settle it. It also says when even the winner misses the items' correlations by over 0.04, in root
#' mean square and beyond chance.
#'
#' No model wins with estimates that run off to infinity. In most candidates a weak prior or a
#' penalty holds them, and the printout names the terms of the winner that it holds. A leader with
#' an `unbounded` mean or SD of over 10 gives way to the next model of its kind. If none of those
#' still leads, the verdict is ambiguous.
#'
#' The CCFI is reported beside the verdict, which it does not improve. It comes from continuous
#' indicators, or from three or four sums of the items, at the base rate of the two-class model.
#' Where [checkIndicators()] finds these unsuited, the result says why and has no CCFI.
#'
#' @section Large samples and surveys:
#' In a huge sample any slight misfit would make classes. So the search takes at random as many
#' persons as give 100,000 answers, and at least 2,000. The best of each kind is then fitted to
#' everyone, and its evidence is scaled down to that many. If BIC on everyone would choose another
#' kind, the verdict is ambiguous.
#'
#' With sampling weights, clusters or strata (see [saltus-surveys]) the log-likelihoods are divided
#' by the mean design effect of the model with one trait, and the simulated samples have the
#' effective size. With sampling weights there is no CCFI.
#'
#' @section Limits:
#' 4 to 300 items, 50 to 1,000,000 persons, 12 classes and 10 traits. Booklets must overlap. With
#' nominal items there are no equal slopes, no Saltus models and at most two normal traits. If a
#' candidate cannot be fitted, the call stops without a verdict.
#'
#' @inheritParams saltus-arguments
#' @param ... Not used.
#' @param Q,itemGroup,testlet The structure that your theory gives the items. `Q` is an item table
#'   as for [fitSaltusMD()], whose groups may be left out, or a pattern as for [fitMIRT()].
#'   `itemGroup` is as for [fitSaltus()], and `testlet` as for [fitMIRT()].
#' @param classes,factors The most classes and traits to try.
#' @param folds If not 0, the whole search is also run without each of this many folds, and its
#'   best models score the persons or clusters who were held out. That checks the verdict, and does
#'   not enter it.
#' @param reps The number of samples to simulate from each kind. By default 6, and 18 in a close
#'   case. With 0 or 1 the probability rests on the two leads alone. See [saltus-parallel] for
#'   running them in parallel.
#' @param type `"ordinal"`, `"nominal"` or `"continuous"`: one for all items, one for each, or named
#'   by item. `"auto"` takes words that are in no order as nominal, and the items as continuous if
#'   each has more than 15 values. Continuous ones are cut in six by [cutIndicators()].
#' @return A list of class `saltus_structures`; see [structures-methods]. It holds:
#'   * `verdict`, and `probabilities` by kind.
#'   * `fits`: the best fit of each kind, by name. Its `call` shows how to fit it yourself.
#'   * `groups`: by item, its place in the groups and testlets that those fits found.
#'   * `crossFit`, the simulated samples' log-likelihoods, and `calibration`, their verdicts.
#'   * `taxometrics`, and with `folds` each person's held-out `scores` by kind.
#'
#'   `tidy()` gives a row for each candidate: its `model`, `kind`, `npar`, `logLik`, `BIC` and
#'   `deltaBIC`; the `searchCost` of what it found in the data; how far it is `behind` by the
#'   criterion; and whether it is its kind's `finalist`. Where the search took a part of the
#'   persons, only finalists have a log-likelihood. With `folds` they have their kind's `logScore`,
#'   and its difference `deltaLogScore` from the leader's with a `std.error`. `lastGain` is the fall
#'   in the criterion on reaching a model that was the largest allowed.
#'
#'   `glance()` gives the `verdict`; the kind to which the data are `leaning`, with its
#'   `probability`, `best` model and `lead`; the persons `needed`, which is `Inf` if more would not
#'   help; the `misfit`; the `ccfi`; and `power`, the share of simulated samples that got the right
#'   verdict.
#' @references Chen and Chen (2008). Extended Bayesian information criteria for model selection with
#'   large model spaces. *Biometrika*, 95, 759-771.
#'
#'   Wagenmakers, Ratcliff, Gomez and Iverson (2004). Assessing model mimicry using the parametric
#'   bootstrap. *Journal of Mathematical Psychology*, 48, 28-50.
#' @seealso `vignette("structures")`
#' @examples
#' result <- compareStructures(drvSim[1:12], itemGroup = drvItems$group[1:12], seed = 1)
#' result
#' result$fits$mixed$call
#' @export
compareStructures <- function(data, items = NULL, ..., Q = NULL, itemGroup = NULL, classes = 8,
                              factors = 6, folds = 0, reps = NULL, weights = NULL, seed = NULL,
                              threads = getOption("saltus.threads", 2), na = NULL, reverse = NULL,
                              weightType = c("auto", "frequency", "sampling"), cluster = NULL,
                              strata = NULL, testlet = NULL, type = "auto") {
  check_dots_empty(...)
  settings <- list(
    classes = max(check_count(classes, max = 12, several = TRUE), 2),
    factors = max(check_count(factors, max = 10, several = TRUE))
  )
  folds <- if (check_count(folds, 0, 20) == 0) 0L else check_count(folds, 2, 20)
  if (!is.null(reps)) reps <- check_count(reps, 0, 1e5)
  withr::local_options(saltus.threads = check_count(threads, max = 1024))
  call <- match.call()
  guard_memory({
    table <- as_table(data, na = na)
    sample <- read_sample(table, weights, weightType, cluster, strata)
    items <- design_items(table, items, items_of_q(Q, table) %||% names(itemGroup))
    input <- structure_input(table, items, sample, type, reverse, call)
    responses <- sorted_persons(input$responses)
    seed <- resolve_seed(seed)
    settings[c("types", "design", "effect")] <- list(
      input$types, structure_design(Q, itemGroup, testlet, input$responses),
      design_effect(input, seed)
    )
    scores <- if (folds > 0) held_out_scores(responses, settings, folds, seed, threads)
    race <- with_seed(seed, run_race(new_course(responses, settings), race_progress()))
    race <- fit_finalists(race, function(runner) public_fit(runner, race$course, input, seed))
    fits <- race$fits
    judged <- judge_structures(race, fits, reps, seed, threads)
    table <- structure_table(race, fits, judged$evidence, scores, responses)
    new_fit(c(judged, list(
      table = table, fits = fits, groups = found_table(race, names(input$responses$coding)),
      scores = scores, folds = folds, scaling = if (!is.null(responses$survey)) settings$effect,
      taxometrics = structure_taxometrics(race, input$continuous, seed, threads),
      nobs = nrow(responses$codes), weighed = race$course$persons, types = input$types,
      converged = fits[[judged$leaning]]$converged, responses = input$responses, call = call
    )), "saltus_structures")
  })
}

# A function to call with each candidate's label. Its bar closes when the caller returns.
race_progress <- function(env = parent.frame()) {
  bar <- if (shows_progress()) {
    cli::cli_progress_bar(
      format = "{cli::pb_spin} Candidate {cli::pb_current}: {cli::pb_status}", .envir = env
    )
  }
  function(label) if (!is.null(bar)) cli::cli_progress_update(id = bar, status = label)
}
