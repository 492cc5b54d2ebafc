"""The name under which each of our classes is saved.

Saved files hold these names, so a name never changes: when a class moves or is renamed, change only
its path. Nothing outside this table is imported or called for a manifest.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any

PACKAGE = "river_cshift"

# Paths are text so that a detector loads without scikit-learn or pandas.
PATHS = {
    "detector": "detector.CShiftDetector",
    "classifier": "classifier.CShiftClassifier",
    "active_classifier": "active.ActiveCShiftClassifier",
    "regions_settings": "settings.Regions",
    "harm_settings": "settings.Harm",
    "repair_settings": "settings.Repair",
    "event": "events.Event",
    "events": "events.Events",
    "engine": "engine.Engine",
    "archive": "data.archive.Archive",
    "batch": "data.batch.Batch",
    "buffer": "data.buffer.Buffer",
    "untransformed_row": "data.buffer.Untransformed",
    "classes": "data.classes.Classes",
    "encoded_rows": "data.encoder.Encoded",
    "feature_encoder": "data.encoder.FeatureEncoder",
    "feature": "data.feature.Feature",
    "groups": "data.groups.Groups",
    "schema": "data.schema.Schema",
    "coded_column": "data.table.Coded",
    "table": "data.table.Table",
    "view": "data.view.View",
    "waiting": "data.waiting.Waiting",
    "window": "data.window.Window",
    "centroids": "cluster.centroids.Centroids",
    "clusters": "cluster.merge.Clusters",
    "cluster_model": "cluster.model.ClusterModel",
    "alarms": "harm.alarms.Alarms",
    "buckets": "harm.buckets.Buckets",
    "change": "harm.changes.Change",
    "fit": "harm.changes.Fit",
    "posterior": "harm.changes.Posterior",
    "evidence": "harm.evidence.Evidence",
    "finding": "harm.findings.Finding",
    "look": "harm.findings.Look",
    "open_alarm": "harm.findings.OpenAlarm",
    "logistic": "harm.logistic.Logistic",
    "maturity_gate": "harm.maturity.MaturityGate",
    "limit": "harm.measures.Limit",
    "measure": "harm.measures.Measure",
    "monitor": "harm.monitor.Monitor",
    "overall_tests": "harm.overall.OverallTests",
    "chunk_monitor": "harm.published.ChunkMonitor",
    "reference": "harm.reference.Reference",
    "boxes": "harm.regions.boxes.Boxes",
    "box_family": "harm.regions.boxes.BoxFamily",
    "balls": "harm.regions.clusters.Balls",
    "ball_family": "harm.regions.clusters.BallFamily",
    "cells": "harm.regions.clusters.Cells",
    "cell_family": "harm.regions.clusters.CellFamily",
    "repeat_filter": "harm.repeats.RepeatFilter",
    "rhythm": "harm.rhythm.Rhythm",
    "harm_scores": "harm.score.HarmScores",
    "error_signal": "harm.signals.errors.ErrorSignal",
    "decision_signal": "harm.signals.decisions.DecisionSignal",
    "gap_signal": "harm.signals.gaps.GapSignal",
    "area": "harm.ranking.Area",
    "timeline": "harm.timeline.Timeline",
    "global_calibrator": "repair.calibrator.GlobalCalibrator",
    "recalibration": "repair.calibrator.Recalibration",
    "checkpoint": "repair.checkpoint.Checkpoint",
    "drift_tracker": "repair.drift.DriftTracker",
    "population_shift": "repair.population.PopulationShift",
    "fitted_classifier": "repair.fitted.FittedClassifier",
    "growth": "repair.growth.Growth",
    "estimator_inputs": "repair.inputs.Inputs",
    "column_kind": "repair.expected.Kind",
    "learner": "repair.learner.Learner",
    "local_correction": "repair.local.LocalCorrection",
    "operating_point": "repair.models.OperatingPoint",
    "policy": "repair.policy.Policy",
    "prediction": "repair.predictor.Prediction",
    "predictor": "repair.predictor.Predictor",
    "running_weights": "repair.reweighing.RunningWeights",
    "selector": "repair.selector.Selector",
    "repairer": "repair.stage.Repairer",
    "correcting_repairer": "repair.stage.CorrectingRepairer",
    "published_learner": "repair.learner.PublishedLearner",
    "published_repairer": "repair.stage.PublishedRepairer",
    "threshold_optimizer": "repair.threshold.ThresholdOptimizer",
    "threshold_shift": "repair.threshold.ThresholdShift",
    "model_updater": "repair.updater.ModelUpdater",
    "training_example": "repair.updater.TrainingExample",
    "versions": "repair.versions.Versions",
    "alarm": "report.model.Alarm",
    "rate_change": "report.model.Change",
    "cluster": "report.model.Cluster",
    "drift": "report.model.Drift",
    "estimate": "report.model.Estimate",
    "group_rates": "report.model.GroupRates",
    "region": "report.model.Region",
    "report": "report.model.Report",
    "shift": "report.model.Shift",
    "step": "report.model.Step",
    "contains": "report.regions.Contains",
    "reporter": "report.reporter.Reporter",
    "latest": "report.recent.Latest",
    "bare": "report.recent.Bare",
    "cluster_step": "report.recent.ClusterStep",
    "cluster_trail": "report.trail.ClusterTrail",
    "day_trail": "report.trail.DayTrail",
    "period": "report.period.Period",
    "period_counter": "report.tally.PeriodCounter",
    "period_tally": "report.tally.Tally",
    "period_calibration": "report.histograms.Calibration",
    "sklearn_classifier": "batch.adapter.SklearnClassifier",
    "sklearn_examples": "batch.adapter._Examples",
    "batch_cshift": "batch.estimator.CShift",
    "batch_rows": "batch.inputs.Rows",
    "mixture": "batch.reductions.Mixture",
    "region_scorer": "batch.regions.RegionScorer",
    "trainer": "batch.training.Trainer",
    "generalized_entropy_index": "metrics.entropy.GeneralizedEntropyIndex",
    "theil_index": "metrics.entropy.TheilIndex",
    "accuracy_difference": "metrics.errors.AccuracyDifference",
    "average_odds_difference": "metrics.errors.AverageOddsDifference",
    "conditional_use_difference": "metrics.errors.ConditionalUseAccuracyDifference",
    "equal_opportunity_difference": "metrics.errors.EqualOpportunityDifference",
    "equalized_odds_difference": "metrics.errors.EqualizedOddsDifference",
    "equalized_odds_distance": "metrics.errors.EqualizedOddsDistance",
    "treatment_equality_difference": "metrics.errors.TreatmentEqualityDifference",
    "demographic_parity_difference": "metrics.parity.DemographicParityDifference",
    "demographic_parity_distance": "metrics.parity.DemographicParityDistance",
    "demographic_parity_ratio": "metrics.parity.DemographicParityRatio",
    "disparate_impact": "metrics.parity.DisparateImpact",
    "audit_task": "cli.audit.Audit",
    "run_task": "cli.comparison.Comparison",
    "run_score": "cli.comparison.Score",
    "run_unwrapped": "cli.comparison.Unwrapped",
    "converted_correction": "ops.format1.corrections.ConvertedCorrection",
    "converted_region": "ops.format1.regions.ConvertedRegion",
    "recoded_region": "ops.format1.regions.RecodedRegion",
    "converted_finding": "ops.format1.alarms.ConvertedFinding",
    "converted_repairer": "ops.format1.repairer.ConvertedRepairer",
}
_NAMES = {f"{PACKAGE}.{path}": name for name, path in PATHS.items()}


@functools.lru_cache(1_024)
def name_of(kind: type) -> str | None:
    """The name of a class, or None if it is not in the table."""
    return _NAMES.get(f"{kind.__module__}.{kind.__qualname__}")


def is_named(value: Any) -> bool:
    kind: Any = type(value)
    return name_of(kind) is not None


def class_of(name: str) -> Any:
    """The class of a name."""
    if name not in PATHS:
        raise ValueError(f"this version of river-cshift has no class named {name!r}")
    module, _, attribute = PATHS[name].rpartition(".")
    return getattr(importlib.import_module(f"{PACKAGE}.{module}"), attribute)
