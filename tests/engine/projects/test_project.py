import pytest

from desktop.engine.common.errors import ModelError, UsageError
from desktop.engine.common.file_system import write_atomically
from desktop.engine.projects.config import ProjectConfig, save_config
from desktop.engine.projects.project import find_base_model, get_model_path, is_derived_from


def write_projects(**base_keys):
    for name, base_key in base_keys.items():
        write_atomically(get_model_path(name), b"")
        save_config(name, ProjectConfig(base_key=base_key))


def test_base_is_found_by_name_or_path(color_model):
    write_projects(first="garbage")

    assert find_base_model("second", "first") == get_model_path("first")
    assert find_base_model("second", str(color_model)) == color_model


@pytest.mark.parametrize("base_name", ["first", "second", "third"])
@pytest.mark.parametrize("uses_path", [False, True])
def test_project_cannot_be_its_own_direct_or_indirect_base(base_name, uses_path):
    write_projects(first="garbage", second="first", third=str(get_model_path("second")))

    with pytest.raises(UsageError, match="its own base"):
        find_base_model("first", str(get_model_path(base_name)) if uses_path else base_name)


def test_cycle_among_other_projects_ends_search():
    write_projects(first="second", second="first")

    assert not is_derived_from("first", "third")


def test_missing_base_is_named_in_error(tmp_path):
    for base_key in ("deleted", str(tmp_path / "moved.onnx")):
        with pytest.raises(ModelError, match=r"(deleted|moved\.onnx) was moved or deleted"):
            find_base_model("mine", base_key)
