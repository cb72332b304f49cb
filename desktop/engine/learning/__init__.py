"""Encoders, kernel ridge regression, calibration and out-of-distribution (OOD) detection."""
