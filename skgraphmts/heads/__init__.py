"""Models from features to scores: ridges, trees and kernels."""
