"""Modules of about a given number of ops, in shapes that are hard on a reader or an analysis."""

T, P = "tensor<16xi32>", "tensor<16x!tt.ptr<i32>>"


def function(lines, last, stored="%lane", name="f"):
    """`lines` compute `last` from %v0, a loaded index. It becomes the address of a store."""
    body = [
        f"%lane = tt.make_range {{start = 0 : i32, end = 16 : i32}} : {T}",
        f"%base = tt.splat %p : !tt.ptr<i32> -> {P}",
        f"%from = tt.addptr %base, %lane : {P}, {T}",
        f"%v0 = tt.load %from : {P}",
        *lines,
        f"%to = tt.addptr %base, {last} : {P}, {T}",
        f"tt.store %to, {stored} : {P}",
        "tt.return",
    ]
    return "\n".join([f"tt.func public @{name}(%p: !tt.ptr<i32>, %n: i32, %c: i1) {{", *body, "}\n"])


def links(count):
    return [f"%v{i + 1} = arith.addi %v{i}, %lane : {T}" for i in range(count)]


def chain(ops):
    return function(links(ops), f"%v{ops}")


def mixed_chain(ops):
    """The end of the chain is stored too, so it is split."""
    return function(links(ops), f"%v{ops}", f"%v{ops}")


def diamond_lines(count):
    for i in range(count):
        yield f"%a{i} = arith.addi %v{i}, %lane : {T}"
        yield f"%b{i} = arith.muli %v{i}, %lane : {T}"
        yield f"%v{i + 1} = arith.xori %a{i}, %b{i} : {T}"


def diamonds(ops):
    """A walk with no memory takes 2^(ops/3) steps."""
    return function(diamond_lines(ops // 3), f"%v{ops // 3}")


def loop(result, init, argument, body, yielded):
    head = (
        f"{result} = scf.for {result}_i = %n to %n step %n iter_args({argument} = {init}) -> ({T}) : i32 {{"
    )
    return [head, *body, f"scf.yield {yielded} : {T}", "}"]


def diamonds_in_a_loop(ops):
    body = [line.replace("%v", "%w") for line in diamond_lines(ops // 3)]
    return function(loop("%end", "%lane", "%w0", body, f"%w{ops // 3}"), "%end")


def many_loops(ops):
    lines = []
    for i in range(ops // 3):
        lines += loop(f"%v{i + 1}", f"%v{i}", "%x", [f"%y = arith.addi %x, %lane : {T}"], "%y")
    return function(lines, f"%v{ops // 3}")


def many_functions(ops):
    return "".join(function(links(12), "%v12", name=f"f{i}") for i in range(ops // 20))


def deep_nests(ops, depth=50):
    """One nest of ifs after another."""
    nest = [*["scf.if %c {"] * depth, f"tt.store %from, %v0 : {P}", *["}"] * depth]
    return function(nest * (ops // (2 * depth)), "%v0")


SHAPES = (chain, mixed_chain, diamonds, diamonds_in_a_loop, many_loops, many_functions, deep_nests)
