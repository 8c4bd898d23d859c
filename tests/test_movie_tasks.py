"""`kramers_moyal`, `waves` and `abc` on synthetic movies."""

import math
from pathlib import Path

import numpy as np
import pytest

import dynspec
from dynspec.methods.fields.features import observed_features, period, reach
from dynspec.methods.fields.viewing import look_at
from tests.tasks import do

SPECS = Path(__file__).parent.parent / "specs"
LINEAR = """
model: {space: {spacing: 0.5}, states: {u: 0}, odes: {u: D*laplace(u) - k*u}, noise: {u: g}}
parameters: {D: {bounds: [0.01, 3], value: 0.1}, k: {bounds: [0.01, 3], value: 0.1}, g: {bounds: [0.01, 3]}}
"""
TRUTH = {"D": 0.25, "k": 0.4, "g": 0.3}


def linear_movie(interval, frames=1500, cells=256):
    """Exact draws of that field, mode by mode."""
    rates = 0.4 + (2 - 2 * np.cos(2 * np.pi * np.fft.rfftfreq(cells)))
    left = np.exp(-rates * interval)
    kicks = np.fft.rfft(np.random.default_rng(0).standard_normal((frames, cells))) * 0.3 / np.sqrt(rates)
    for frame in range(1, frames):
        kicks[frame] = left * kicks[frame - 1] + np.sqrt(1 - left**2) * kicks[frame]
    return np.fft.irfft(kicks)


@pytest.fixture
def linear(write, tmp_path):
    def spec(movie, interval, text=LINEAR, options=""):
        np.save(tmp_path / "m.npy", movie)
        return write(f"{text}data: {{file: m.npy, dt: {interval}, {options}}}")

    return spec


@pytest.fixture(scope="module")
def excitable(tmp_path_factory):
    file = tmp_path_factory.mktemp("movies") / "excitable.npy"
    np.save(file, dynspec.load(SPECS / "fitzhugh_nagumo.yaml").movie("0:600:1501", seed=1))
    return file


def test_the_bias_of_the_interval_is_removed(linear):
    path = linear(linear_movie(0.3), 0.3)
    plain, corrected = (do("kramers_moyal", path, correct=each, reconstructions=0) for each in (False, True))
    assert plain.fields["parameters"]["D"] < 0.7 * TRUTH["D"]
    for name, value in TRUTH.items():
        error = corrected.fields["standard_errors"][name]
        assert (
            corrected.fields["parameters"][name] == pytest.approx(value, abs=4 * error)
            and error < 0.04 * value
        )
    assert not corrected.doubts


def test_camera_noise_is_estimated_and_does_not_bias(linear):
    movie = linear_movie(0.1, 4000)
    path = linear(movie + 0.1 * np.random.default_rng(1).standard_normal(movie.shape), 0.1)
    fields = do("kramers_moyal", path, reconstructions=0).fields
    assert fields["parameters"] == pytest.approx(TRUTH, rel=0.06)
    assert fields["intensity"]["u"]["noise"] == pytest.approx(0.1, rel=0.05)


def test_scale_and_offset_are_estimated_where_the_model_fixes_them(linear):
    counts = np.round(1000 + 400 * linear_movie(0.2)).astype(np.uint16)
    known = do(
        "kramers_moyal", linear(counts, 0.2, LINEAR.replace("{bounds: [0.01, 3]}", "0.3")), reconstructions=0
    )
    assert known.fields["intensity"]["u"] == pytest.approx(
        {"scale": 400, "offset": 1000, "noise": 0}, rel=0.02
    )
    free = do("kramers_moyal", linear(counts, 0.2), reconstructions=0)
    assert free.fields["standard_errors"]["g"] is None and "do not determine g, scale_u" in free.doubts[0]


def test_the_terms_of_fitzhugh_nagumo_are_found_and_written(write, excitable, tmp_path):
    path = write(f"""
        model: {{space: {{}}, odes: {{u: unknown, v: unknown}}}}
        data: {{file: '{excitable}', dt: 0.4}}
        tasks: [{{kramers_moyal: {{reconstructions: 3}}}},
                {{waves: {{stages: [{{starts: 1, max_simulations: 10, reach: 0.01}}], reconstructions: 0}}}}]
    """)
    run = dynspec.run(path, tmp_path / "run", workers=1)
    found = run["kramers_moyal"]
    assert found.terms["u"] == pytest.approx(
        {"u": -0.03, "u^2": 1.03, "u^3": -1, "v": -1, "laplace(u)": 0.3}, rel=0.1
    )
    assert found.terms["v"] == pytest.approx({"u": 0.014, "v": -0.012, "laplace(v)": 0.3}, rel=0.01)
    assert "The noise is 0.04" in (tmp_path / "run" / "report.html").read_text()
    assert found.survival["u"]["u^3"] == 1 and 0 < found.term_standard_errors["u"]["u^3"] < 0.1
    assert found.tables["library"].set_index(["equation", "term"])["survival"]["v", "u^2"] == 0
    assert {"patterns", "features", "phase_plane", "averages", "elimination"} <= set(found.figures)
    assert found.files["animation.gif"].read_bytes().startswith(b"GIF89a")
    learned = dynspec.load(found.files["learned.yaml"])
    assert list(learned.symbolic.model.noise) == ["u"] and (learned.movie("100:300:21")[:, 0] > 0.5).any()
    assert run["waves"].terms["v"] == pytest.approx(found.terms["v"], rel=0.1)


def test_a_wrong_form_is_doubted(write, excitable):
    path = write(f"""
        extends: '{SPECS / "fitzhugh_nagumo.yaml"}'
        parameters: {{a3: {{value: 0, estimate: false, bounds: null}}}}
        data: {{file: '{excitable}', dt: 0.4}}
    """)
    assert "equation of u misses its averages" in " ".join(
        do("kramers_moyal", path, reconstructions=0).doubts
    )


def test_distant_frames_and_hidden_fields_are_sent_to_waves(linear, write, excitable):
    with pytest.raises(dynspec.SpecError, match=r"(?s)too far apart.*'waves'"):
        do("kramers_moyal", linear(linear_movie(2), 2))
    path = write(
        f"extends: '{SPECS / 'fitzhugh_nagumo.yaml'}'\ndata: {{file: '{excitable}', dt: 1, channels: [u]}}"
    )
    with pytest.raises(dynspec.SpecError, match=r"(?s)does not show v.*'waves'"):
        dynspec.run(path, overrides={"tasks": ["kramers_moyal"]})


@pytest.mark.parametrize(
    ("movie", "cause"),
    [
        (np.random.default_rng(0).random((50, 60)), "vary independently"),
        (np.ones((50, 1)) * np.arange(60.0), "nothing changes"),
        (np.ones((50, 60)) * np.sin(np.arange(50.0))[:, None], "the same everywhere"),
    ],
)
def test_a_movie_without_waves_is_named(linear, movie, cause):
    with pytest.raises(dynspec.SpecError, match=f"shows no waves of 'u'.*{cause}"):
        do("waves", linear(movie, 1))


def test_the_features_of_a_sine_wave(linear):
    times, places = np.indices((96, 120))
    recording = look_at(
        dynspec.load(linear(np.sin(2 * np.pi * (places / 30 - times / 12) + 0.1), 1)).symbolic.movies
    )
    found = {name: values[0] for name, values in observed_features(recording)[0].items()}
    assert found["temporal_autocorrelation"] == pytest.approx(
        np.cos(2 * np.pi * np.arange(49) / 12), abs=1e-3
    )
    assert period(found["temporal_autocorrelation"]) == pytest.approx(12, abs=0.01)
    assert reach(found["spatial_autocorrelation"]) == pytest.approx(
        30 / (2 * np.pi) * math.acos(0.489), abs=0.05
    )
    assert found["activity"] == pytest.approx([0.5] * 5, abs=0.04)
    assert found["temporal_firing"].sum() == pytest.approx(8, abs=0.2)
    assert found["spatial_firing"].sum() == pytest.approx(4.5, abs=0.2)


@pytest.mark.parametrize("optimiser", ["cma-es", "nelder-mead"])
def test_waves_finds_the_parameters_that_the_features_fix(linear, optimiser):
    stages = [{"starts": 2, "max_simulations": 260, "reach": 0.6}]
    path = linear(linear_movie(1, 120, 200), 1)
    outcome = do("waves", path, optimiser=optimiser, stages=stages, reconstructions=4)
    assert outcome.fields["parameters"] == pytest.approx(TRUTH, rel=0.35)
    assert outcome.fields["reconstruction"]["error"] < outcome.fields["start_error"] / 1.5


def test_a_field_that_blows_up_is_a_rejected_point(linear):
    text = LINEAR.replace("- k*u", "- 0.4*u + k*u^3")
    path = linear(linear_movie(1, 40, 64), 1, text)
    fields = do(
        "waves", path, stages=[{"starts": 1, "max_simulations": 60, "reach": 1}], reconstructions=0
    ).fields
    assert 0 < fields["failed"] < fields["simulations"]


@pytest.mark.parametrize(("count", "caution"), [(0, "nothing shows"), (1, "patterns differ")])
def test_few_reconstructions_still_caution_of_a_wrong_model(linear, count, caution):
    path = linear(30 * linear_movie(1, 120, 200), 1)
    outcome = do("waves", path, stages=[{"starts": 1, "max_simulations": 1}], reconstructions=count)
    assert caution in " ".join(outcome.doubts)


def test_abc_compares_features(linear):
    text = LINEAR.replace("{bounds: [0.01, 3], value: 0.1}", "0.25", 1).replace("{bounds: [0.01, 3]}", "0.3")
    outcome = do("abc", linear(linear_movie(1, 60, 100), 1, text), population=40, max_simulations=500)
    posterior = outcome.fields["posterior"]["k"]
    assert posterior["q05"] < 0.4 < posterior["q95"] and posterior["sd"] < 0.15


def test_a_model_that_varies_in_space_is_not_cropped(linear, write):
    text = LINEAR.replace("- k*u", "- 0.4*u + k*step(x - 60)").replace("{bounds: [0.01, 3]}", "0.3")
    text = text.replace("{bounds: [0.01, 3], value: 0.1}", "0.25", 1).replace("value: 0.1", "value: 2")
    movie = dynspec.load(write(text, "true.yaml"), {"model.space.shape": 256}).movie(
        "10:70:61", None, {"k": 1}
    )
    stages = [{"starts": 1, "max_simulations": 150, "reach": 0.6, "cells": 64}]
    fields = do("waves", linear(movie, 1, text), stages=stages, reconstructions=0).fields
    assert fields["parameters"]["k"] == pytest.approx(1, rel=0.1)
