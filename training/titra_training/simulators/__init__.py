"""Simulated patients for the built-in tasks, among whom any policy's true value can be measured."""

from titra_training.simulators.simulation import Simulation, Truth

__all__ = ["Simulation", "Truth"]
