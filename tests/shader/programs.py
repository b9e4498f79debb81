"""Random structured programs. Each piece is both GLSL and a Python function that does the same
for one invocation, on a dict of variables."""

import operator
import random
from collections import ChainMap
from collections.abc import Callable
from typing import NamedTuple

ARITHMETIC = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "^": operator.xor, "&": operator.and_, "|": operator.or_,
}  # fmt: skip
COMPARISONS = {"<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
ARRAYS = {"small": 4, "large": 64}
GLOBALS = ["result.x", "result.y", "result.z", "shared_value", "journal[Y * 16 + X]"]
UNIFORMS = ["given.x", "given.y", "given.z", "given.w"]
DECLARATIONS = """
layout(location = 0) out ivec4 result;
layout(push_constant) uniform Push { ivec4 given; };
layout(binding = 0) buffer Journal { int journal[]; };
struct Pair { int first; int second; };
int shared_value = 0;
"""


class Code(NamedTuple):
    text: str
    run: Callable


class Leave(BaseException):
    """A jump: its arguments are the keyword and any value."""


class Scope(NamedTuple):
    variables: tuple[str, ...]
    counters: tuple[str, ...] = ()
    jumps: tuple[str, ...] = ("return",)
    returns_value: bool = True


def wrap(number):
    return (number + 2**31) % 2**32 - 2**31


def put(state, name, value):
    (state if name in state.maps[0] else state.maps[1])[name] = wrap(value)


def catching(keyword, run, state):
    """Tells whether `run` left by that keyword."""
    try:
        run(state)
    except Leave as jump:
        if jump.args[0] != keyword:
            raise
        return True
    return False


def named(name):
    return Code(name, lambda state: state[name])


def number(value):
    return Code(f"({value})", lambda _: value)


def masked(code, mask):
    return Code(f"({code.text} & {mask})", lambda state: code.run(state) & mask)


def sequence(parts):
    return Code("\n".join(p.text for p in parts), lambda state: [p.run(state) for p in parts])


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.variety = self.random.choice([0.15, 0.35, 0.6])
        """How often an expression may differ between invocations."""
        self.arrays = ARRAYS if self.chance(0.3) else {"small": ARRAYS["small"]}
        self.functions, self.names = [], 0
        texts = [self.function(f"f{i}") for i in range(self.random.randrange(3))]
        self.main = self.body([], returns_value=False, depth=self.random.randint(2, 4))
        self.text = "\n".join(
            [DECLARATIONS, *texts, "void main() { result = ivec4(0);", self.main.text, "}"]
        )

    def evaluate(self, x, y, given):
        """The output, or None after a discard; and the invocation's entry in the journal."""
        shared = dict.fromkeys([*GLOBALS, "result.w"], 0) | {"X": x, "Y": y}
        shared.update(zip(UNIFORMS, given, strict=True))
        state = ChainMap({}, shared)
        discarded = catching("discard", lambda it: catching("return", self.main.run, it), state)
        return None if discarded else [shared[f"result.{c}"] for c in "xyzw"], shared[GLOBALS[-1]]

    def chance(self, probability):
        return self.random.random() < probability

    def function(self, name):
        body = self.body(["p", "q", "r"], returns_value=True, depth=2)
        self.functions.append(Code(name, body.run))
        return f"int {name}(int p, inout int q, out int r) {{ r = 5;\n{body.text}\n}}"

    def body(self, parameters, returns_value, depth):
        start = {"a": 1, "b": 2, "c": 3, "s.first": 4, "s.second": 5, "t.first": 6, "t.second": 7}
        scope = Scope((*start, *parameters), returns_value=returns_value)
        text = "int a = 1, b = 2, c = 3; Pair s = Pair(4, 5), t = Pair(6, 7);"
        for name, size in self.arrays.items():
            text += f"int {name}[{size}]; for (int k = 0; k < {size}; k++) {name}[k] = k;"
            start |= {(name, i): i for i in range(size)}
        statements = [self.statement(scope, depth) for _ in range(self.random.randint(3, 5))]
        elements = [self.place(scope, name) for name in self.arrays]
        ending = [self.trace(each) for each in [*map(named, scope.variables), *map(read, elements)]]
        declare = Code(text, lambda state: state.update(start))
        vary = Code("b += X;", lambda state: put(state, "b", state["b"] + state["X"]))
        return sequence([declare, vary, *statements, *ending, self.jump(scope, "return")])

    def place(self, scope, array=None):
        """Its `run` gives the key of a variable."""
        if array or self.chance(0.2):
            array = array or self.random.choice(list(self.arrays))
            index = masked(self.expression(scope, 1), ARRAYS[array] - 1)
            return Code(f"{array}[{index.text}]", lambda state: (array, index.run(state)))
        name = self.random.choice(GLOBALS if self.chance(0.2) else scope.variables)
        return Code(name, lambda _: name)

    def expression(self, scope, depth=2):
        pick = self.random.choice
        if depth == 0 or self.chance(0.3):
            if self.chance(self.variety):
                return read(self.place(scope)) if depth else named(pick(["X", "Y"]))
            names = pick([UNIFORMS, scope.counters or UNIFORMS, scope.variables, None])
            return named(pick(names)) if names else number(self.random.randint(-3, 9))
        x, y = self.expression(scope, depth - 1), self.expression(scope, depth - 1)
        if self.chance(0.1):
            test = self.comparison(scope, depth - 1)
            text = f"({test.text} ? {x.text} : {y.text})"
            return Code(text, lambda state: (x if test.run(state) else y).run(state))
        sign = pick([*ARITHMETIC, "+", "^"])
        text = f"({x.text} {sign} {y.text})"
        return Code(text, lambda state: wrap(ARITHMETIC[sign](x.run(state), y.run(state))))

    def comparison(self, scope, depth=1, left=None):
        x = masked(left or self.expression(scope, depth), 3)
        sign, y = self.random.choice(list(COMPARISONS)), self.random.randint(1, 2)
        return Code(f"({x.text} {sign} {y})", lambda state: COMPARISONS[sign](x.run(state), y))

    def condition(self, scope):
        if self.chance(0.75):
            return self.comparison(scope)
        x = self.condition(scope)
        calls = self.functions and self.chance(0.4)
        y = self.comparison(scope, left=self.call(scope) if calls else None)
        if self.chance(0.5):
            return Code(f"({x.text} && {y.text})", lambda state: x.run(state) and y.run(state))
        return Code(f"({x.text} || {y.text})", lambda state: x.run(state) or y.run(state))

    def call(self, scope):
        function, first = self.random.choice(self.functions), self.expression(scope, 1)
        second, third = self.random.sample(scope.variables, 2)

        def run(state):
            inner = ChainMap({"p": first.run(state), "q": state[second], "r": 5}, state.maps[1])
            try:
                function.run(inner)
            except Leave as jump:
                if jump.args[0] != "return":
                    raise
                state[second], state[third] = inner["q"], inner["r"]
                return jump.args[1]

        return Code(f"{function.text}({first.text}, {second}, {third})", run)

    def statement(self, scope, depth):
        kinds = [self.assignment] * 3 + [self.swap, self.early_exit]
        if depth:
            kinds += [self.branch, self.branch, self.loop, self.loop, self.switch]
        return self.random.choice(kinds)(scope, depth - 1)

    def block(self, scope, depth):
        parts = [self.statement(scope, depth) for _ in range(self.random.randint(0, 3))]
        return sequence(parts + [self.jump(scope)] * self.chance(0.08))

    def trace(self, value):
        def run(state):
            put(state, "result.w", state["result.w"] * 31 + value.run(state))

        return Code(f"result.w = result.w * 31 + {value.text};", run)

    def assignment(self, scope, _):
        if self.functions and self.chance(0.25):
            value, place = self.call(scope), Code("c", lambda _: "c")
        elif self.chance(0.25):
            return self.trace(self.expression(scope))
        else:
            value, place = self.expression(scope), self.place(scope)
        text = f"{place.text} = {value.text};"
        return Code(text, lambda state: put(state, place.run(state), value.run(state)))

    def swap(self, scope, _):
        if self.chance(0.5):
            type, (x, y), members = "int", self.random.sample(scope.variables, 2), [""]
        else:
            type, x, y, members = "Pair", "s", "t", [".first", ".second"]

        def run(state):
            for each in members:
                state[x + each], state[y + each] = state[y + each], state[x + each]

        return Code(f"{{ {type} old = {x}; {x} = {y}; {y} = old; }}", run)

    def jump(self, scope, keyword=None):
        keyword = keyword or ("discard" if self.chance(0.07) else self.random.choice(scope.jumps))
        gives = keyword == "return" and scope.returns_value
        value = self.expression(scope) if gives else Code("", lambda _: None)

        def run(state):
            raise Leave(keyword, value.run(state))

        return Code(f"{keyword} {value.text};", run)

    def early_exit(self, scope, _):
        if len(scope.jumps) == 1 and self.chance(0.6):
            return self.assignment(scope, 0)
        test, jump = self.condition(scope), self.jump(scope)
        return Code(f"if {test.text} {jump.text}", lambda it: test.run(it) and jump.run(it))

    def branch(self, scope, depth):
        test, yes, no = self.condition(scope), self.block(scope, depth), self.block(scope, depth)
        text = f"if {test.text} {{\n{yes.text}\n}}" + f" else {{\n{no.text}\n}}" * bool(no.text)
        return Code(text, lambda state: (yes if test.run(state) else no).run(state))

    def switch(self, scope, depth):
        selector = masked(self.expression(scope, 1), 3)
        inner = scope._replace(jumps=(*scope.jumps, "break"))
        labels = self.random.sample([0, 1, 2, 3, None], self.random.randint(1, 4))
        arms = []
        for label in labels:
            ends = label == labels[-1] or self.chance(0.5)
            arms.append(sequence([self.block(inner, depth)] + [self.jump(inner, "break")] * ends))

        def run(state):
            value = selector.run(state)
            first = next((labels.index(n) for n in (value, None) if n in labels), len(arms))
            catching("break", sequence(arms[first:]).run, state)

        heads = ["default" if label is None else f"case {label}" for label in labels]
        cases = "\n".join(f"{head}: {arm.text}" for head, arm in zip(heads, arms, strict=True))
        return Code(f"switch ({selector.text}) {{\n{cases}\n}}", run)

    def loop(self, scope, depth):
        self.names += 1
        i, form = f"i{self.names}", self.random.choice(["for", "while", "do", "endless"])
        limit = masked(self.expression(scope, 1), 3) if self.chance(0.6) else number(3)
        more = self.condition(scope) if self.chance(0.2) else Code("true", lambda _: True)
        jumps = (*scope.jumps, *["break", "continue"] * 2)
        body = self.block(scope._replace(counters=(*scope.counters, i), jumps=jumps), depth)
        test = f"{i}++ <= {limit.text}" + f" && {more.text}" * (more.text != "true")
        text = {
            "for": f"for (; {test.replace('++', '', 1)}; {i}++) {{\n{body.text}\n}}",
            "while": f"while ({test}) {{\n{body.text}\n}}",
            "do": f"do {{\n{body.text}\n}} while ({test});",
            "endless": f"for (;;) {{ if (!({test})) break;\n{body.text}\n}}",
        }[form]

        def goes_on(state):
            inside = state[i] <= limit.run(state)
            state[i] += form != "for"
            return inside and more.run(state)

        def turns(state):
            state[i], first = 0, form == "do"
            while first or goes_on(state):
                first = False
                catching("continue", body.run, state)
                state[i] += form == "for"

        run = self.trace(named(i))
        return Code(
            f"{{ int {i} = 0; {text} {run.text} }}",
            lambda state: (catching("break", turns, state), run.run(state)),
        )


def read(place):
    return Code(place.text, lambda state: state[place.run(state)])
