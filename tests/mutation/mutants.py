"""Small wrong changes to a module, each of which can be made to the module as it stands in memory."""

import ast
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType

_SWAPS = {
    ast.Lt: (ast.LtE, ast.GtE),
    ast.LtE: (ast.Lt, ast.Gt),
    ast.Gt: (ast.GtE, ast.LtE),
    ast.GtE: (ast.Gt, ast.Lt),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
    ast.Add: (ast.Sub,),
    ast.Sub: (ast.Add,),
    ast.Mult: (ast.Div,),
    ast.Div: (ast.Mult,),
    ast.FloorDiv: (ast.Mult,),
    ast.BitOr: (ast.BitAnd,),
    ast.BitAnd: (ast.BitOr,),
}
_OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}
_DROPPABLE = {"strip", "rstrip", "casefold", "upper", "lower"}


@dataclass
class Mutant:
    module: ModuleType
    tree: ast.Module
    path: list[ast.AST]  # From the top-level statement down to the node that changes.
    new: ast.AST

    @property
    def function(self):
        return next((node for node in self.path if isinstance(node, ast.FunctionDef)), None)

    @property
    def line(self):
        """The line of a function's body that a test must reach to meet this mutant, if there is one."""
        statement = [node for node in self.path if isinstance(node, ast.stmt)][-1]
        return statement.lineno if self.function and statement is not self.function else None

    def __str__(self):
        old, new = (" ".join(ast.unparse(node).split()) for node in (self.path[-1], self.new))
        return f"{self.module.__name__}:{self.path[-1].lineno}  {old}  =>  {new}"

    def apply(self):
        """For good, so it is for a forked process."""
        _replace(self.path[-2], self.path[-1], ast.copy_location(self.new, self.path[-1]))
        for value in vars(self.module).values():
            getattr(value, "cache_clear", lambda: None)()
        if function := self.function:
            owner = self.path[0]
            live = self.module if owner is function else getattr(self.module, owner.name)
            live = vars(live)[function.name]
            live = inspect.unwrap(getattr(live, "fget", live))
            function.decorator_list, function.returns, made = [], None, {}
            self._run([function], made)
            for part in "__code__", "__defaults__", "__kwdefaults__":
                setattr(live, part, getattr(made[function.name], part))
            return
        before, later = dict(vars(self.module)), self.tree.body[self.tree.body.index(self.path[0]) :]
        self._run([node for node in later if isinstance(node, ast.Assign)], vars(self.module))
        changed = {name: value for name, value in vars(self.module).items() if value is not before.get(name)}
        for other in (
            module for name, module in sys.modules.items() if name.startswith(("tieline", "tests"))
        ):
            for name in changed.keys() & vars(other).keys():
                if vars(other)[name] is before[name]:
                    setattr(other, name, changed[name])

    def _run(self, statements, into):
        code = compile(ast.fix_missing_locations(ast.Module(statements, [])), self.module.__file__, "exec")
        exec(code, vars(self.module), into)


def of(module: ModuleType) -> Iterator[Mutant]:
    tree = ast.parse(inspect.getsource(module))
    for top in tree.body:
        methods = [[top, node] for node in top.body] if isinstance(top, ast.ClassDef) else []
        for start in [[top], *methods]:
            if isinstance(start[-1], ast.FunctionDef) or isinstance(top, ast.Assign):
                for path in _walk(start):
                    yield from (Mutant(module, tree, path, new) for new in _changes(path[-1]))


def _walk(path):
    """Leaves out annotations, decorators, docstrings and the wording of refusals."""
    node = path[-1]
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    yield path
    for name, value in () if isinstance(node, ast.Raise) else ast.iter_fields(node):
        if name not in ("annotation", "returns", "decorator_list"):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from _walk([*path, child])


def _changes(node):
    match node:
        case ast.Compare(left, operators, rights):
            for n, operator in enumerate(operators):
                for swap in _SWAPS[type(operator)]:
                    yield ast.Compare(left, [*operators[:n], swap(), *operators[n + 1 :]], rights)
        case ast.BinOp(left, operator, right):
            yield from (ast.BinOp(left, swap(), right) for swap in _SWAPS.get(type(operator), ()))
        case ast.BoolOp(operator, values):
            yield ast.BoolOp(ast.Or() if isinstance(operator, ast.And) else ast.And(), values)
            for n in range(len(values)):
                rest = values[:n] + values[n + 1 :]
                yield ast.BoolOp(operator, rest) if len(rest) > 1 else rest[0]
        case ast.UnaryOp(ast.Not() | ast.USub(), operand):
            yield operand
        case ast.IfExp(_, one, other):
            yield from (one, other)
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            yield ast.Constant(value + 1)
        case ast.Constant(str(value)) if " " not in value.strip():
            yield ast.Constant(value + "x")
        case ast.Call(ast.Name(name), arguments, keywords) if name in _OPPOSITES:
            yield ast.Call(ast.Name(_OPPOSITES[name], ast.Load()), arguments, keywords)
        case ast.Call(ast.Attribute(value, name)) if name in _DROPPABLE:
            yield value
        case ast.If() | ast.While() | ast.Expr() | ast.AugAssign() | ast.Delete():
            yield ast.Pass()
        case ast.Assign([ast.Attribute() | ast.Subscript()]):
            yield ast.Pass()


def _replace(parent, old, new):
    for name, value in ast.iter_fields(parent):
        if value is old:
            setattr(parent, name, new)
        elif isinstance(value, list):
            value[:] = [new if item is old else item for item in value]
