"""The classifiers' methods for whoever answers for them: approve, roll back and explain."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from scipy.special import expit

from .data.batch import FAVOURABLE
from .data.values import Row
from .report.governance import Explanation, Proposal
from .report.model import Report
from .report.proposals import describe_proposal
from .wrapper import CShiftWrapper


class GovernedWrapper(CShiftWrapper):
    """Versions, proposals and explanations."""

    @property
    def version(self) -> int:
        """The number of what is served: 0 for the model as given, and 1 more at each change."""
        return self._repairer.versions.number

    @property
    def proposal(self) -> Proposal | None:
        """The repair that waits for `approve`, with its evidence; None if there is none."""
        with self._lock:
            repairer, versions = self._repairer, self._repairer.versions
            if versions.proposed is None:
                return None
            comparison = repairer.compare(versions.proposed)
            return describe_proposal(
                versions.live, versions.proposed, comparison, self._schema, repairer.criterion
            )

    def approve(self) -> None:
        """Serve the whole `proposal`, as a new version."""
        with self._lock:
            policy = self._waiting_policy()
            self._repairer.versions.release(policy, self.n_rows, self._repairer.details(policy))
            self._changed()

    def reject(self) -> None:
        """Drop the `proposal`. There is no other until the labels show a new change."""
        with self._lock:
            details = self._repairer.details(self._waiting_policy())
            self._repairer.versions.reject(self.n_rows, details)
            self._changed()

    def rollback(self) -> None:
        """Serve what the previous version did, as a new version.

        No repair goes live or is proposed until the labels show a new change. The last 20 versions
        are kept, and before them comes the uncorrected model.
        """
        with self._lock:
            versions = self._repairer.versions
            if versions.previous is None:
                raise ValueError("there is no earlier version to roll back to")
            model = versions.roll_back(self.n_rows, self._repairer.details(versions.previous))
            if model is not None:
                self._learner.updater.model = model
            self._changed()

    def explain_one(self, x: Row, **kwargs: Any) -> Explanation:
        """Why a row gets its decision. It changes nothing."""
        with self._lock:
            _, value, prediction = self._predict(x, kwargs)
            policy, predictor, steps = self._repairer.versions.live, self._predictor, []
            state = np.array([prediction.model_score]), np.array([prediction.rival])
            for correction in policy.corrections if prediction.raw else ():
                before, state = state, correction(self._encode(prediction.row, value), *state)
                if state[0] != before[0]:
                    steps.append(
                        (correction.name, float(expit(before[0][0])), float(expit(state[0][0])))
                    )
            favourable, point = predictor.label(FAVOURABLE), predictor.point
            boundary = policy.boundary if steps else None if point.has_own_rule else point.log_odds
            return Explanation(
                version=self.version,
                model_score=prediction.raw.get(predictor.favourable, 0.0),
                score=predictor.probabilities(prediction).get(favourable, 0.0),
                model_decision=predictor.label(prediction.model_decision),
                decision=predictor.label(prediction.decision),
                favourable=favourable,
                threshold=None if boundary is None else float(expit(boundary)),
                corrections=tuple(steps),
            )

    def debug_one(self, x: Row, **kwargs: Any) -> str:
        """The text of `explain_one`."""
        return str(self.explain_one(x, **kwargs))

    def _complete(self, report: Report) -> Report:
        report = super()._complete(report)
        if not self._repairer.versions.held:
            return report
        note = "Repairs were turned down, and are on hold until the labels show a new change."
        return dataclasses.replace(report, notes=(note, *report.notes))

    def _waiting_policy(self) -> Any:
        if self._repairer.versions.proposed is None:
            raise ValueError("no repair is waiting for approval")
        return self._repairer.versions.proposed

    def _changed(self) -> None:
        self._memo = None
        self._events.deliver()
