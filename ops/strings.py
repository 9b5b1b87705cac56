"""The methods of strings that are made of simpler ones."""

from .registry import aten, register_decomposition


def filler(character: str, count: int) -> str:
    if len(character) != 1:
        raise TypeError("TypeError: the fill character must be one character long")
    return "".join([character] * count)


@register_decomposition(aten.ljust.default)
def ljust(input: str, width: int, fillchar: str) -> str:
    return input + filler(fillchar, width - len(input))


@register_decomposition(aten.rjust.default)
def rjust(input: str, width: int, fillchar: str) -> str:
    return filler(fillchar, width - len(input)) + input


@register_decomposition(aten.center.default)
def center(input: str, width: int, fillchar: str) -> str:
    room = max(width - len(input), 0)
    before = room // 2 + (room & width & 1)
    return filler(fillchar, before) + input + filler(fillchar, room - before)


@register_decomposition(aten.zfill.default)
def zfill(input: str, width: int) -> str:
    return rjust(input, width, "0")


@register_decomposition(aten.capitalize.default)
def capitalize(input: str) -> str:
    return input[:1].upper() + input[1:].lower()


@register_decomposition(aten.title.default)
def title(input: str) -> str:
    before = " " + input
    return "".join([c.lower() if before[i].isalpha() else c.upper() for i, c in enumerate(input)])


@register_decomposition(aten.istitle.default)
def istitle(input: str) -> bool:
    return input == title(input) and input != input.lower()


@register_decomposition(aten.isidentifier.default)
def isidentifier(input: str) -> bool:
    return input.replace("_", "a").isalnum() and not input[0].isdigit()


@register_decomposition(aten.isprintable.default)
def isprintable(input: str) -> bool:
    return all(" " <= character <= "~" for character in input)


@register_decomposition(aten.expandtabs.default)
def expandtabs(input: str, tabsize: int) -> str:
    expanded = ""
    for character in input:
        column = len(expanded) - expanded.rfind("\n") - 1
        spaces = tabsize - column % tabsize if tabsize > 0 else 0
        expanded += filler(" ", spaces) if character == "\t" else character
    return expanded


@register_decomposition(aten.rsplit.default)
def rsplit(input: str, separator: str, max: int) -> list[str]:
    return [part[::-1] for part in reversed(input[::-1].split(separator[::-1], max))]


@register_decomposition(aten.rpartition.default)
def rpartition(input: str, separator: str) -> tuple[str, str, str]:
    after, found, before = input[::-1].partition(separator[::-1])
    return before[::-1], found[::-1], after[::-1]


@register_decomposition(aten.splitlines.default)
def splitlines(input: str, keepends: bool) -> list[str]:
    lines: list[str] = []
    start = 0
    for i, character in enumerate(input):
        if character in "\n\r\v\f" and input[i : i + 2] != "\r\n":
            line = input[start : i + 1]
            lines.append(line if keepends else line.rstrip("\n\r\v\f"))
            start = i + 1
    return lines + [input[start:]] if start < len(input) else lines


def digits_of(number: int, base: int, prefix: str) -> str:
    digits = "0" if number == 0 else ""
    rest = abs(number)
    while rest > 0:
        digits = "0123456789abcdef"[rest % base] + digits
        rest //= base
    return ("-" if number < 0 else "") + prefix + digits


@register_decomposition(aten.bin.default)
def binary_digits(i: int) -> str:
    return digits_of(i, 2, "0b")


@register_decomposition(aten.oct.default)
def octal_digits(i: int) -> str:
    return digits_of(i, 8, "0o")


@register_decomposition(aten.hex.default)
def hexadecimal_digits(i: int) -> str:
    return digits_of(i, 16, "0x")
