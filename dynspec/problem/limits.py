"""How large an input may be. Each text is a row of docs/limits.md, and a test keeps the two equal.

A limit sits above real use. It is checked before the large thing is made, so that the refusal is quick.
"""

_MIB, _GIB = 1 << 20, 1 << 30

# Files
FILE_BYTES = 1 * _GIB
"""A file that is read whole, once unpacked"""
YAML_BYTES = 16 * _MIB
"""A YAML file, also with its aliases written out"""
YAML_DEPTH = 50
"""Levels of YAML"""
YAML_VALUES = 1_000_000
"""Values in a YAML file, with its aliases written out"""
EXTENDS = 20
"""Files in a chain of `extends`"""
MISTAKES = 200  # each costs a search for a similar name
"""Mistakes that are reported at once"""
ARCHIVE_BYTES = 4 * _GIB
"""An archive, once unpacked"""
ARCHIVE_FILES = 20_000
"""Files in an archive"""
ARCHIVE_DEPTH = 4  # the run of an archive keeps that archive as its input, and may be packed in turn
"""Archives inside one another"""
TABLE_CELLS = 100_000_000
"""Rows × columns of a table"""
CELL_TABLE_BYTES = 128 * _MIB  # a table takes ten to twenty times its size in memory
"""A table of single cells"""
H5AD_ARRAY_BYTES = 8 * _GIB
"""An array in an AnnData file, once unpacked"""
H5AD_LABELS = 20_000_000
"""Cells, or genes, in an AnnData file"""
MOVIE_PAGE_VALUES = 1 << 27
"""Values in a page of a TIFF or .npy movie"""
MOVIE_PAGES = 10_000_000
"""Pages in a TIFF movie"""
SIMULATOR_FILE_BYTES = 256 * _MIB
"""A file of your own simulator"""
SIMULATOR_OUTPUT_BYTES = 64 * _MIB
"""What your own program prints in one simulation"""

# Formulas
FORMULA_LENGTH = 1_000_000
"""Characters in a formula of a spec or a PEtab table"""
FORMULA_DEPTH = 100
"""Levels of brackets, powers and signs in such a formula"""
YAML2SBML_FORMULA_LENGTH = 10_000  # libSBML builds and frees its trees by recursion
"""Characters in a formula of a yaml2sbml file"""
EXPANDED_TERMS = 1_000_000
"""Terms in a formula, with its definitions, rules and functions written out"""
EXPANDED_DEPTH = 200
"""Levels in a formula, likewise"""

# SBML
SBML_BYTES = 256 * _MIB
"""An SBML file"""
XML_DEPTH = 400  # libSBML reads and frees elements by recursion
"""Levels of XML"""
MATHML_OPERANDS = 50_000  # libSBML makes a sum into a chain of as many levels
"""Operands in a MathML sum or product, with those of the ones around it"""
SBML_CALLS = 100_000
"""Distinct calls of function definitions"""
SUBMODELS = 2000
"""Submodels of `comp`, with the nested ones written out"""
SUBMODEL_ELEMENTS = 1_000_000
"""Elements in all those submodels"""
SUBMODEL_DEPTH = 30
"""Levels of submodels"""
ALGEBRAIC_SECONDS = 10
"""Seconds of processor time to solve a model's algebraic rules"""

# Models
REPEATS = 100_000
"""Times at which one entry of a schedule acts"""
SCHEDULED_CHANGES = 2_000_000
"""Times at which all schedules act"""
PARAMETER_COPIES = 1_000_000
"""Experiments × parameters that have `per: experiment`"""
STOICHIOMETRY = 10**15  # doubles count exactly up to here
"""A coefficient in the equation of a reaction"""
GRID_CELLS = 1 << 24
"""Cells in the grid of a model in space"""
FIELDS = 100
"""Fields on that grid"""
FIELD_VALUES = 1 << 26
"""Cells × fields"""
NETWORK_NODES = 200
"""Nodes in a network"""
AUGMENTED_VALUES = 2_000_000
"""Values that `augment` draws from single cells"""

# Tasks
GRID_POINTS = 10_000_000
"""Points in `first:last:count`"""
SIMULATED_ROWS = 50_000_000
"""Rows of `simulate`: times × experiments × scanned values × trajectories"""
MOVIE_VALUES = 1 << 31  # 8 GiB
"""Values in the movies of `simulate`"""
PREDICTED_VALUES = 20_000_000  # they are held at once
"""Draws × times of `predict`"""
PREDICTED_ROWS = 5_000_000
"""Rows of `predict`"""
SAMPLED_VALUES = 50_000_000  # 400 MB, and several times that in checkpoints
"""Chains × draws × parameters of `sample` and `cell_chain`"""
PARTICLE_VALUES = 500_000_000  # 4 GB
"""Population × (parameters + measurements) of `abc`"""
LIBRARY_TERMS = 500
"""Terms in the library of one equation"""
LIBRARY_DEGREE = 20
"""Degree of a library's polynomials, and its Hill coefficients"""
NEURAL_NETWORKS = 200
"""Neural networks in the grid of `discover`"""
KRAMERS_MOYAL_FIELDS = 6
"""Fields of `kramers_moyal`"""
KRAMERS_MOYAL_TERMS = 200  # each costs a simulation of the sampled frames in every round
"""Terms of `kramers_moyal`, in all equations"""
WORKERS = 1024
"""Workers of a run"""
