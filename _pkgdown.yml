template:
  bootstrap: 5

destination: site

reference:
  - title: Kinds or continua
    contents:
      - compareStructures
      - structures-methods
  - title: Saltus models
    contents:
      - fitSaltusMD
      - saltus-variants
      - checkStages
      - pickMode
      - saltusPrior
      - checkPrior
      - simulateSaltus
      - saltus-draws
      - ends_with(".saltus_fit")
  - title: Latent classes
    contents:
      - fitLCA
      - fitLPA
      - fitLTA
      - fitTransitions
      - compareClasses
      - fitThreeStep
      - compareThreeStep
      - fitDistal
      - starts_with("lca-")
      - ends_with(".lca_fit")
  - title: Taxometrics
    contents:
      - fitTaxometrics
      - profileCCFI
      - starts_with("taxometric")
      - ends_with("Indicators")
      - classifyCases
      - ends_with(".taxo_fit")
  - title: Multidimensional IRT
    contents:
      - fitMIRT
      - testInvariance
      - testDIF
      - checkItems
      - checkPersons
      - traitReliability
      - plausibleValues
      - poolAnalyses
      - checkIdentification
      - compareTheories
      - rotateFactors
      - itemCorrelations
      - parallelAnalysis
      - starts_with("mirt-")
      - ends_with(".mirt_fit")
  - title: For every family
    contents:
      - saltus-data
      - saltus-methods
      - saltus-sets
      - saltus-search
      - saltus-parallel
      - saltus-surveys
      - saltus-constraints
      - saltus-sandwich
      - itemTable
      - relabelClasses
      - checkFit
      - bootstrapFit
      - bootstrapLRT
      - recoverParameters
  - title: Data
    contents:
      - has_keyword("datasets")

articles:
  - title: Start here
    navbar: ~
    contents:
      - saltus
      - structures
      - switching
  - title: One family at a time
    navbar: One family at a time
    contents:
      - drv
      - timss
      - lca
      - profiles
      - transitions
      - taxometrics
      - fci
      - likert
