"""A choice that is too deep to build must not cost a function its lowerings."""

from egg_triton import check, optimize
from egg_triton.extract.emit import building
from egg_triton.extract.solve import choosing


def chained_dots(count):
    links = "".join(
        f"""%a{i} = tt.load %p : tensor<64x64x!tt.ptr<f32>>
        %x{i} = arith.addf %a{i}, %v0 : !t
        %v{i + 1} = tt.dot %x{i}, %x{i}, %v{i}, inputPrecision = tf32x3 : !t * !t -> !t
        """
        for i in range(count)
    )
    return f"""!t = tensor<64x64xf32>
    tt.func public @f(%p: tensor<64x64x!tt.ptr<f32>>, %v0: !t) -> !t {{
      {links}
      tt.return %v{count} : !t
    }}"""


def greedy_only(model, constraints, banned):
    start, problem = choosing.greedy(choosing.build_problem(model.graph, model, banned))
    return choosing.needed(start, problem.roots)


def test_every_dot_of_a_long_chain_is_lowered(monkeypatch):
    monkeypatch.setattr(building, "_DEEPEST", 12)
    # The greedy choice, which a large function keeps, transposes the whole chain.
    monkeypatch.setattr(choosing, "_cheapest", greedy_only)
    result = optimize(text := chained_dots(40), "sm90")
    assert not result.notes
    assert "tf32x3" not in result.text
    assert check(text, result.text, effort=0.05).status == "equal"
