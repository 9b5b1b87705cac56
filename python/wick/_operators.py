"""wick.ops, which is spelled as torch.ops is: wick.ops.aten.add.Tensor."""

from wick._wick import Operator, overloads


class Overloads:
    """The overloads of one operator, as attributes. The one with no name is `default`."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._overloads = [overload or "default" for overload in overloads(name)]
        if not self._overloads:
            raise AttributeError(f"there is no operator {name}")

    def __getattr__(self, overload: str) -> Operator:
        if overload.startswith("__"):
            raise AttributeError(overload)
        if overload not in self._overloads:
            raise AttributeError(f"{self._name} has no overload {overload}, only {dir(self)}")
        found = Operator(self._name if overload == "default" else f"{self._name}.{overload}")
        setattr(self, overload, found)
        return found

    def __dir__(self) -> list[str]:
        return self._overloads

    def __repr__(self) -> str:
        return f"<the overloads of {self._name}: {', '.join(self._overloads)}>"


class Namespace:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, operator: str) -> Overloads:
        found = Overloads(f"{vars(self).get('_name')}::{operator}")
        setattr(self, operator, found)
        return found


class Namespaces:
    def __getattr__(self, name: str) -> Namespace:
        if name.startswith("__"):
            raise AttributeError(name)
        found = Namespace(name)
        setattr(self, name, found)
        return found


ops = Namespaces()
