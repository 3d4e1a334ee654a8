import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.toy import TASK
from titra.actions import NONE, ActionSpace
from titra.errors import TaskError
from titra.taskfile import load_task, parse_task


def test_the_sepsis_task_has_the_papers_features_and_actions():
    task = load_task("sepsis")
    assert (len(task.features), len(ActionSpace(task))) == (38, 25)
    assert len(ActionSpace(load_task("diuretics"))) == 2


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ('step = "4h"', "step = 4", 'step = "4h"'),
        ('step = "4h"', 'step = "4"', "with its unit"),
        ("max_windows", "max_window", "Did you mean `max_windows`"),
        ("[0.08, 0.20, 0.45]", "[0.2, 0.1]", "above 0 and rising"),
        ("[0, 250]", "[250, 0]", r"\[lowest, highest\]"),
        ("max_windows = 20", 'anchor = "06:00"', "needs a `timezone`"),
        ('feature = "potassium"', 'feature = "k"', "must name"),
        ("lactate =", "fluids =", "two roles"),
        ('"toy"', '"../toy"', "letters, digits"),
        ('"toy"', "toy", "not valid TOML"),
    ],
)
def test_a_fault_comes_with_how_to_fix_it(old, new, advice):
    with pytest.raises(TaskError, match=advice):
        parse_task(TASK.replace(old, new))


@settings(max_examples=300)
@given(st.integers(0, len(TASK)), st.integers(0, 12), st.text('[]{}=".,-\n 0ae', max_size=4))
def test_a_damaged_file_is_a_task_or_a_task_error(place, lost, noise):
    with contextlib.suppress(TaskError):
        assert len(ActionSpace(parse_task(TASK[:place] + noise + TASK[place + lost :]))) >= 2


def test_another_step_has_its_own_name_scaled_cuts_and_the_same_span():
    task = load_task("sepsis").with_step("120min")
    assert (task.name, task.max_windows) == ("sepsis-2h", 40)
    assert ActionSpace(task).cuts == ((250, 500, 1000), (0.08, 0.2, 0.45))
    for step in ("soon", "5h"):
        with pytest.raises(TaskError, match="cannot be the step"):
            load_task("diuretics").with_step(step)


def test_a_dose_on_a_cut_is_the_higher_level_even_in_float32():
    actions = ActionSpace(parse_task(TASK))
    doses = np.float32([[0, 0], [2000, 0.45], [499.9, 0.08], [np.nan, 0]])
    assert actions.index_of(actions.levels_of(doses)).tolist() == [0, 24, 7, NONE]
    assert actions.index_of(actions.levels).tolist() == list(range(25))
    assert actions.describe(24) == {
        "index": 24,
        "label": "fluids 2000 mL or more; vasopressor 0.45 ug/kg/min or more",
        "levels": {"fluids": 4, "vasopressor": 4},
    }
