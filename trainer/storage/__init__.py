"""Versioned JSON and safetensors files, validated against msgspec schemas."""
