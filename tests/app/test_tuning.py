"""Each story runs in a process of its own, since the tuning lasts as long as the process."""

import subprocess
import sys

DEFER = "from sayso.app.terminal import tuning; tuning.defer_dataclass_methods()\n"
CLASSES = '''
import copy, inspect, pickle
from dataclasses import KW_ONLY, InitVar, dataclass, field, replace

@dataclass(frozen=True, slots=True, order=True)
class Point:
    x: int
    y: int = field(default=0, repr=False, compare=False)

@dataclass(frozen=True, slots=True)
class Named(Point):
    _: KW_ONLY
    name: str = "n"

class Plain(Point):
    def __init__(self):
        super().__init__(7)

@dataclass
class Tree:
    """Mutable, and so without a hash."""
    scale: InitVar[int]
    below: list = field(default_factory=list)
    def __post_init__(self, scale):
        self.below *= scale
'''
USES = """
tree = Tree(2, [1])
tree.below.append(tree)
for use in '''
    Plain(); Named(1, name="a"); Point(1, 2); tree; Point(); Named(1, 2, "a"); hash(tree)
    Point(1, 2) == Point(1, 3); Point(1) != Point(2); Point(1) == Named(1); Point(1) < Point(2)
    len({Point(1), Point(1), Named(1)}); Tree(1) == Tree(3); replace(Named(1), name="b")
    setattr(Point(1), "x", 2); delattr(Named(1), "name"); setattr(Point(1), "other", 2)
    pickle.loads(pickle.dumps(Named(1))); copy.deepcopy(Point(1))
    inspect.signature(Tree); Named.__doc__; Point.__eq__.__qualname__; Tree.__init__.__annotations__
'''.strip().replace("\\n", ";").split(";"):
    try:
        print(use, repr(eval(use.strip())))
    except (TypeError, AttributeError) as error:
        print(use, repr(error))
"""


def printed(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def test_dataclasses_whose_methods_are_deferred_behave_as_any_other():
    usual = printed(CLASSES + USES)
    assert "FrozenInstanceError" in usual
    assert printed(DEFER + CLASSES + USES) == usual


def test_a_method_is_compiled_only_once_it_is_wanted():
    ask = "print(*(inspect.isfunction(vars(Point)[name]) for name in ('__eq__', '__hash__')))\n"
    code = f"{DEFER}{CLASSES}{ask}Point(1) == Point(1)\n{ask}"
    assert printed(code).splitlines() == ["False False", "True False"]


def test_a_class_without_a_docstring_compiles_nothing_either():
    code = "@dataclass\nclass Bare: x: int\nprint(inspect.isfunction(vars(Bare)['__init__']))"
    assert printed(DEFER + CLASSES + code) == "False\n"
