"""Keep a river classifier accurate and fair as data drifts."""
