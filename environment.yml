# For conda and Binder. pyproject.toml has the version bounds and the remaining dependencies.
name: recsim
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - numpy>=2.5,<2.6 # the range that Numba supports
  - pip
  # conda-forge has no Python 3.15 build of these, or of one of their dependencies.
  - pip:
      - numba
      - scipy
      - pandas
      - matplotlib
      - seaborn
      - jupyter
      - papermill
      - nbval
      - --editable .[lab,test]
