"""Bad PEtab input gets its file, its line and a remedy."""

from pathlib import Path

import pytest
from petab_samples import save

import dynspec

NOISE = "noiseFormula\ny|x|1"
PRIOR = "estimate|priorDistribution|priorParameters\np|0|10|1|true|"
V2_ROW = "estimate\np|0|10|1|true"
EXTENSION = "{sciml: {version: 1.0.0, required: true}}"

# version, file, old text, new text, line, part of the message
CASES = [
    (1, "problem", "version: 1", "version: 3", 1, "format_version"),
    (1, "problem", "condition_files", "conditions_files", 5, "Did you mean 'condition_files'"),
    (1, "problem", "[model.xml]", "[model.xml, other.xml]", 4, "several models"),
    (1, "problem", "[model.xml]", "[]", 4, "'sbml_files' is missing"),
    (1, "problem", "[conditions.tsv]", "[condition.tsv]", 5, "Did you mean 'conditions.tsv'"),
    (1, "problem", "[conditions.tsv]", "[[conditions.tsv]]", 5, "not the name of a condition file"),
    (1, "problem", "parameters.tsv", "https://example.invalid/p.tsv", 2, "URLs are never opened"),
    (2, "problem", "language: sbml", "language: pysb", 2, "language 'pysb'"),
    (2, "problem", "sbml}}", "sbml}, k: {location: model.xml, language: sbml}}", 2, "several models"),
    (2, "problem", "mapping_files: [mapping.tsv]", f"extensions: {EXTENSION}", 8, "extension 'sciml'"),
    (1, "parameters", "p|lin", "p|ln", 2, "'ln' is not supported as 'parameterScale'"),
    (1, "parameters", "lin|0|10", "log10|-3|3", 2, "not their logarithms"),
    (1, "parameters", "|0|10|", "|10|0|", 2, "no value between its bounds"),
    (1, "parameters", "|0|10|", "||10|", 2, "lacks a bound"),
    (1, "parameters", "|0|10|", "|low|10|", 2, "not a number"),
    (1, "parameters", "|1|1", "||0", 2, "no nominalValue"),
    (1, "parameters", "|1|1", "|1|maybe", 2, "'maybe' is not supported as 'estimate'"),
    (1, "parameters", "\np|", "\npp|", 2, "Did you mean 'p'"),
    (1, "parameters", "\np|", "\nx|", 2, "not a constant of the model"),
    (1, "parameters", "|1|1", "|1|1\np|lin|0|10|2|1", 3, "'p' is repeated"),
    (1, "parameters", "parameterScale", "parameterScales", 1, "misspelt 'parameterScale'"),
    (2, "parameters", V2_ROW, PRIOR + "gauss|0;1", 2, "'gauss' is not supported"),
    (2, "parameters", V2_ROW, PRIOR + "normal|0", 2, "mean;sd"),
    (2, "parameters", V2_ROW, PRIOR + "normal|0 1", 2, "not a list of numbers"),
    (2, "parameters", V2_ROW, PRIOR + "gamma|1;0", 2, "'scale' must be above 0"),
    (2, "parameters", V2_ROW, PRIOR + "uniform|11;12", 2, "no value between the bounds"),
    (2, "parameters", V2_ROW, PRIOR + "|0;1", 2, "no priorDistribution"),
    (1, "conditions", "|u", "|uu", 1, "Did you mean 'u'"),
    (1, "conditions", "|u", "|p", 1, "both a condition and the parameter table"),
    (1, "conditions", "|u", "|amount", 1, "a rule determines it"),
    (1, "conditions", "fast|2", "fast|u_fast", 3, "unknown name 'u_fast'"),
    (1, "conditions", "fast|2", "fast|inf", 3, "infinite"),
    (1, "conditions", "fast|2", "fast|1,500", 3, "decimal point"),
    (1, "conditions", "fast|2", "../fast|2", 3, "not a valid id"),
    (2, "conditions", "fast|u", "slow|u", 3, "sets 'u' twice"),
    (2, "conditions", "|u|2", "|u|", 3, "needs a targetId and a targetValue"),
    (2, "experiments", "slow", "slo", 2, "Did you mean 'slow'"),
    (2, "experiments", "slow", "slow\ne|0|fast", 3, "two conditions of 'e' set 'u'"),
    (2, "experiments", "e|0", "e|inf", 2, "Write -inf"),
    (2, "mapping", "modelEntityId", "modelEntityId\ng|make.gian", 2, "no 'make.gian'"),
    (2, "mapping", "modelEntityId", "modelEntityId\nx0|x", 2, "already means something else"),
    (1, "observables", "y|x|1", "y|x *|1", 2, "ends too early"),
    (1, "observables", "y|x|1", "y|__import__('os')|1", 2, "unknown function"),
    (1, "observables", "y|x|1", "y|x|0", 2, "Make it positive"),
    (1, "observables", "y|x|1", "y|x|", 2, "no noiseFormula"),
    (1, "observables", "y|x|1", "y|2 * y|1", 2, "circular"),
    (1, "observables", "y|x|1", "y|x|1\nx|x|1", 3, "already an id"),
    (1, "observables", "y|x|1", "y|z|1\nz|observableParameter1_z|1", 2, "another observable's placeholder"),
    (1, "observables", NOISE, "noiseFormula|noiseDistribution\ny|x|1|poisson", 2, "'poisson' is not"),
    (2, "observables", NOISE, "noiseFormula|observableTransformation\ny|x|1|log", 1, "2 has no column"),
    (2, "observables", NOISE, "noiseFormula|noisePlaceholders\ny|x|1\nz|x|u|u", 3, "id that is in use"),
    (1, "measurements", "y|slow", "z|slow", 2, "unknown observableId 'z'"),
    (1, "measurements", "y|slow", "y|", 2, "'simulationConditionId' has no value"),
    (1, "measurements", "|1|0.5", "|-1|0.5", 2, "before 'slow' starts"),
    (1, "measurements", "0.5", "NaN", 2, "'measurement' has no value"),
    (1, "measurements", "0.5", "high", 2, "not a number"),
    (1, "measurements", "|time|", "|hours|", 1, "no column is headed 'time'"),
    (2, "measurements", "y|e", "y|f", 2, "unknown experimentId 'f'"),
    (2, "measurements", "ment\ny|e|1|0.5", "ment|noiseParameters\ny|e|1|0.5|2", 2, "0 noise placeholder"),
    (2, "measurements", "ment\ny|e|1|0.5", "ment|modelId\ny|e|1|0.5|k", 2, "as 'modelId'"),
    (2, "measurements", "ment\ny|e|1|0.5", "ment|measurementType\ny|e|1|0.5|ordinal", 2, "'ordinal' is not"),
    (1, "model", 'id="x0" value="0"', 'id="x0"', 11, "'x0' has no value"),
]  # fmt: skip


def mistakes_in(path):
    with pytest.raises(dynspec.SpecError) as raised:
        dynspec.load(path)
    return raised.value.mistakes


def place(mistake):
    return Path(mistake.location.file).stem, mistake.location.line


@pytest.mark.parametrize(("version", "file", "old", "new", "line", "part"), CASES, ids=[c[-1] for c in CASES])
def test_one_mistake(tmp_path, version, file, old, new, line, part):
    [mistake] = mistakes_in(save(tmp_path, version, (file, old, new)))
    assert part in str(mistake) and mistake.remedy
    assert place(mistake) == (file, line)


def test_mistakes_in_all_tables_come_at_once(tmp_path):
    path = save(
        tmp_path,
        1,
        ("parameters", "|0|10|", "|10|0|"),
        conditions="conditionId|w\nslow|1",
        observables="observableId|observableFormula|noiseFormula|observableTransformation\n"
        "y|xx|noiseParameter1_y|log",
        measurements="observableId|simulationConditionId|time|measurement|noiseParameters\n"
        "y|slow|1|0|1\n\ny|slow|1|1|-1\ny|slow|1|1|x\ny|slow|1|1|sd",
    )
    expected = [("parameters", 2), ("conditions", 1), ("observables", 2)]
    expected += [("measurements", line) for line in (2, 4, 5, 6)]
    assert sorted(map(place, mistakes_in(path))) == sorted(expected)


def test_an_id_repeated_in_a_second_file_names_both_places(tmp_path):
    edit = ("problem", "conditions.tsv]", "conditions.tsv, more.tsv]")
    [mistake] = mistakes_in(save(tmp_path, 1, edit, more="conditionId\nother\nfast"))
    assert place(mistake) == ("more", 3) and "conditions.tsv:3" in mistake.remedy


def test_an_optional_extension_is_accepted(tmp_path):
    edit = ("problem", "mapping_files: [mapping.tsv]", f"extensions: {EXTENSION.replace('true', 'false')}")
    assert len(dynspec.load(save(tmp_path, 2, edit)).symbolic.measurements) == 1


def test_a_flood_of_mistakes_is_cut_short(tmp_path):
    rows = "".join(f"\nz{row}|e|1|1" for row in range(5000))
    path = save(tmp_path, 2, measurements="observableId|experimentId|time|measurement" + rows)
    assert len(mistakes_in(path)) == 200
