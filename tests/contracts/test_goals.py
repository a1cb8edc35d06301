"""What the rest may assume of every goal, and that a new one needs nothing but its class."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import surrogate as sg
from surrogate.config import read_study
from surrogate.emulator.joint import JointOutputs, linearised, shapes_of, variables
from surrogate.formulas import Formula
from surrogate.goals.base import Answer, Goal, Headline
from surrogate.goals.catalogue import GOALS
from surrogate.goals.question import Question
from surrogate.report.page import write_report
from surrogate.result.overview import Overview
from surrogate.saved import same

SQUARE = {"a": (0, 1), "b": (0, 1)}
SPOT = np.array([[0.3, 0.8]])


@dataclass(frozen=True, eq=False)
class SpotValue(Answer):
    value: float


@dataclass(frozen=True)
class AtTheSpot(Goal):
    """The output at one point."""

    def answer(self, surrogate, runs):
        output = surrogate.outputs["y"]
        value = float(output.predict(SPOT)[0])
        error = float(output.components[0].standard_error(SPOT)[0] / abs(value))
        return SpotValue(error, 2 * error, value)

    def most_valuable(self, surrogate, shortlist):
        """Those that, run alone, would most shrink the variance at the spot."""
        posterior, x = (
            shortlist.guide.posterior.conditioned(shortlist.pending),
            shortlist.candidates,
        )
        gain = posterior.covariance(SPOT, x)[0] ** 2 / (posterior.variance(x) + posterior.nugget(x))
        return x[np.argsort(-gain)[: shortlist.count]]

    def is_borne_out(self, claim, runs, fresh, tolerance):
        misses, expected = claim.misses(runs, fresh)
        return bool(np.median(misses / expected) < 3)


@dataclass(frozen=True, eq=False)
class SpotReading(Answer):
    value: float

    def headline(self):
        reach = abs(self.value) * self.error
        return Headline("reading", self.value, self.value - reach, self.value + reach)

    def rows(self):
        return [("Answer", f"It reads {self.value:.2f} <there>.")]

    def as_dict(self):
        return {"value": self.value}


@dataclass(frozen=True)
class Reading(Question):
    """A formula at one point, from runs that close in on it."""

    formula: str
    reach: float = 0.5

    def check(self, inputs, outputs):
        known = variables(inputs, outputs)
        return Formula.read(self.formula, known, "number", complete=outputs is not None)

    def answer(self, surrogate, runs):
        formula = self.check(surrogate.inputs, shapes_of(runs))
        joint = JointOutputs.of(surrogate, runs, formula.names)
        value, doubt = (part.item() for part in linearised(formula(joint.perturbed(SPOT))))
        return SpotReading(doubt / abs(value), 2 * doubt / abs(value), value)

    def next_points(self, known, state, count, rng):
        return SPOT + self.reach * rng.uniform(-0.2, 0.2, (count, 2))

    is_borne_out = AtTheSpot.is_borne_out


#: One of each goal that ships.
EXAMPLES = {
    "accuracy": "accuracy",
    "probability": sg.Probability("y > 1.5"),
    "minimize": sg.Minimize("y", "a + b >= 1"),
    "maximize": sg.Maximize("y"),
    "calibrate": sg.Calibrate({"y": 1.2}, noise=0.05),
}
EVERY_GOAL = pytest.mark.parametrize(
    "goal", [*(EXAMPLES[name] for name in GOALS), AtTheSpot(), Reading("y + a")], ids=str
)


def simulator(a, b):
    return np.sin(3 * a) + b**2


def build(**settings):
    defaults = {"budget": 80, "model": "gaussian-process", "store": "s.zarr"}
    return sg.build(simulator, SQUARE, executor="inline", **defaults | settings)


@EVERY_GOAL
def test_a_goal_stops_a_build_and_its_answer_is_kept(goal):
    result = build(goal=goal, tolerance=0.01)
    assert result.stop_reason == "tolerance"
    assert result.answer.error <= result.answer.cautious_error <= 0.01
    assert same(sg.load("s.zarr").answer, result.answer)
    assert build(goal=goal, tolerance=0.01).runs.sizes == result.runs.sizes


@EVERY_GOAL
def test_a_goal_stops_ask_and_tell_as_it_stops_a_build(goal):
    study = sg.Study(SQUARE, budget=80, tolerance=0.01, goal=goal, model="gaussian-process")
    while requests := study.ask(4):
        for request in requests:
            study.tell(request, simulator(**request.values))
    assert study.result().stop_reason == "tolerance"
    assert study.result().answer.cautious_error <= 0.01


def test_a_store_changes_its_goal_and_keeps_every_run():
    first = build(budget=20)
    assert first.answer.error == first.error
    assert "for y" in str(first.answer) and "20 runs" in str(first.answer)
    second = build(budget=20, goal=AtTheSpot())
    assert second.runs.equals(first.runs)
    assert second.answer.value == pytest.approx(simulator(*SPOT[0]), rel=0.01)


def test_the_goal_decides_where_the_adaptive_design_spends_its_runs():
    distances = {}
    for goal in ("accuracy", AtTheSpot()):
        runs = build(budget=29, goal=goal, store=False).runs.isel(run=slice(17, None))
        distances[goal] = np.median(np.hypot(runs.a - SPOT[0, 0], runs.b - SPOT[0, 1]))
    assert distances[AtTheSpot()] < distances["accuracy"] / 2


def test_an_unknown_goal_is_refused_with_the_nearest_name():
    with pytest.raises(sg.InputError, match=r'no goal "acuracy".*accuracy'):
        build(goal="acuracy")


def test_a_question_chooses_every_run_unless_a_design_is_named():
    def farthest(**settings):
        runs = build(budget=12, goal=Reading("y"), store=False, **settings).runs
        return np.abs(np.column_stack([runs.a, runs.b]) - SPOT).max()

    assert farthest() <= 0.1 < farthest(design="sobol")


def test_summary_json_and_report_lead_with_the_answer_and_the_store_has_its_history():
    result = build(budget=10, goal=Reading("2 * y"), replicates=1)
    overview = Overview.read(Path("s.zarr"))
    assert str(overview).startswith("Answer  It reads 2.85")
    assert next(iter(overview.as_dict().items())) == ("answer", {"value": result.answer.value})
    assert [step[0] for step in overview.fit.settling] == list(range(3, 11))
    page = write_report(result).read_text()
    assert page.index("2.85 &lt;there&gt;") < page.index("How it settled") < page.index("Sobol")
    assert len(build(budget=10, goal=Reading("y"), replicates=1).overview.fit.settling) == 1


def test_a_faulty_formula_costs_no_run_or_one_that_is_kept():
    with pytest.raises(sg.InputError, match=r"character 2.*one number"):
        build(goal=Reading("a[0] + y"))
    assert not Path("s.zarr").exists()
    with pytest.raises(sg.InputError, match=r'"yy". Did you mean "y"\?.*kept in'):
        build(goal=Reading("yy"), replicates=1)
    first = sg.load("s.zarr").runs
    assert (first.status == "done").sum() == 1
    mended = build(goal=Reading("y"), budget=6, replicates=1)
    assert mended.runs.y[0] == first.y[0] and mended.runs.sizes["run"] == 6
    with pytest.raises(sg.InputError, match="one number"):
        build(goal=Reading("y[3]"), replicates=1)
    assert sg.load("s.zarr").answer.value == mended.answer.value


def test_ask_and_tell_keeps_the_run_that_shows_a_formula_to_be_faulty():
    study = sg.Study(SQUARE, budget=9, goal=Reading("yy"), store="s.zarr")
    with pytest.raises(sg.InputError, match="yy"):
        study.tell(study.ask()[0], 1.5)
    assert sg.load("s.zarr").runs.y[0] == 1.5


def test_one_line_gives_a_goal_its_key_in_the_study_file(monkeypatch):
    def read(lines):
        text = f'simulator = "oscillator"\n[inputs]\na = [0, 1]\n[goal]\n{lines}'
        Path("s.toml").write_text(text)
        return read_study("s.toml")["goal"]

    monkeypatch.setitem(GOALS, "reading", Reading)
    assert read('Reading = "y / 2"\nreach = 0.1') == Reading("y / 2", 0.1)
    for lines, words in {
        'readng = "y"': 'Did you mean "reading"',
        'reading = "y"\nraech = 1': 'Did you mean "reach"',
        'reading = "y +"': r"s.toml, \[goal\]: The formula",
        'reading = "y"\nbudget = 3': "top of the file",
    }.items():
        with pytest.raises(sg.InputError, match=words):
            read(lines)
