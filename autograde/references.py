"""The references, as subjects of trials."""

from autograde.materials import Materials
from blocklab.catalog import Exercise
from blocklab.errors import BlocklabError
from blocklab.modules import load_file
from blocklab.observe import LocalSubject


def reference_for(materials: Materials, exercise: Exercise) -> LocalSubject:
    path = materials.file("solutions", exercise.topic)
    namespace = vars(load_file(path))
    if exercise.name not in namespace:
        raise BlocklabError(f"{path} does not define {exercise.name}.")
    return LocalSubject(namespace[exercise.name], namespace)
