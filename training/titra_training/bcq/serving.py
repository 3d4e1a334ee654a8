"""A Q-network and its mask as the policy that is served, and so as the one that is evaluated.

    advantage(a) = Q(a) - the clinicians' mean of Q over the allowed actions
    importance   = the largest advantage, so 0 where only one action is allowed

The served Q-value is the state's undiscounted value under the clinicians, plus the advantage.
"""

from dataclasses import dataclass, replace

import numpy as np
from onnx import TensorProto

from titra.arrays import Floats, Ints
from titra.policy import Policy, Reading
from titra.states import StateTable
from titra_training.bcq.sweep import Networks
from titra_training.budget import within_budget
from titra_training.export import Graph
from titra_training.recurrent.weights import Recurrent, dense
from titra_training.tables import group_sums

LEAST_IMPORTANCE = 1e-4
"""Of the span between the rewards. It keeps rounding error from raising an alert."""


@dataclass(frozen=True)
class Head:
    """All that a candidate adds to the encoder and the states that it shares with the others."""

    networks: Networks
    least_propensity: float
    q: Floats
    """(states, actions): the mean served Q-value; NaN for an action that the state never allows."""
    least_importance: float

    @classmethod
    def fit(
        cls,
        networks: Networks,
        base: Policy,
        embedding: Floats,
        least_propensity: float,
        budget: float,
    ) -> Head:
        """Fill in the table and spend the alert budget, on these training decisions."""
        table, rewards = base.table, base.task.outcome.rewards
        supported = (table.support > 0) & (table.behaviour >= least_propensity)
        draft = cls(networks, least_propensity, np.where(supported, table.q, np.nan), 0.0)
        outputs, state = draft._run(table, embedding), table.assign(embedding)
        total = group_sums(state, np.nan_to_num(outputs["q"]), len(table))
        count = group_sums(state, ~np.isnan(outputs["q"]), len(table))
        q = np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)
        importance = outputs["importance"][:, 0]
        quiet = importance[~within_budget(importance, np.ones(len(state)), budget)]
        least = quiet.max(initial=LEAST_IMPORTANCE * (rewards.good - rewards.adverse))
        return replace(draft, q=q, least_importance=float(least))

    def policy(self, base: Policy, recurrent: Recurrent) -> Policy:
        embedding = recurrent.add_to(graph := Graph())
        outputs = self._add_to(graph, embedding, base.table)
        encoder = graph.encoder(recurrent.shape, embedding=embedding, **outputs)
        return replace(self._with_table(base), encoder=encoder)

    def advise(self, base: Policy, reading: Reading) -> Ints:
        """The policy's advice, given what `base` has read, which spares running the GRU again."""
        outputs = reading.outputs | self._run(base.table, reading.outputs["embedding"])
        advice = self._with_table(base).conclude(replace(reading, outputs=outputs)).action
        return advice.astype(np.int16)

    def _with_table(self, base: Policy) -> Policy:
        table = replace(base.table, q=self.q)
        return replace(base, table=table, least_importance=self.least_importance)

    def _run(self, table: StateTable, embedding: Floats) -> dict[str, Floats]:
        outputs = self._add_to(graph := Graph(), "x", table)
        return graph.encoder(["rows", embedding.shape[1]], **outputs).run(embedding)

    def _add_to(self, graph: Graph, embedding: str, table: StateTable) -> dict[str, str]:
        node, constant = graph.node, graph.constant
        state, last = _nearest(graph, embedding, table.centroids), constant([-1], np.int64)
        chances = node("Softmax", dense(graph, embedding, self.networks.behaviour), axis=-1)
        relative = node("Mul", node("ReduceMax", chances, last), constant(self.networks.threshold))
        least = node("Max", relative, constant(self.least_propensity))
        supported = node("Gather", constant(~np.isnan(self.q), np.bool_), state)
        allowed = node("And", node("GreaterOrEqual", chances, least), supported)
        mask, q = (
            node("Cast", allowed, to=TensorProto.FLOAT),
            dense(graph, embedding, self.networks.q),
        )
        mix = node("Mul", chances, mask)
        total = node("Max", node("ReduceSum", mix, last), constant(1e-30))
        advantage = node("Sub", q, node("Div", node("ReduceSum", node("Mul", mix, q), last), total))
        value = node("Gather", constant(table.clinicians_value[:, :1]), state)
        return {
            "q": node("Where", allowed, node("Add", value, advantage), constant(np.nan)),
            "importance": node("ReduceMax", node("Mul", advantage, mask), last),
        }


def _nearest(graph: Graph, embedding: str, centroids: Floats) -> str:
    """The state, in float64 like `StateTable.assign`, so that the two agree."""
    directions = centroids.T.astype(np.float64)
    wide = graph.node("Cast", embedding, to=TensorProto.DOUBLE)
    along = graph.node("MatMul", wide, graph.constant(directions, np.float64))
    half_norms = graph.constant(np.square(directions).sum(0) / 2, np.float64)
    return graph.node("ArgMax", graph.node("Sub", along, half_norms), axis=-1, keepdims=0)
