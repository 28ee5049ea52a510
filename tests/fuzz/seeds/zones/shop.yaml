version: 1
lines:
  door: {points: [[0.5, 0], [0.4, 0.5], [0.5, 1]], labels: [person], to: left}
zones:
  till: {points: [[0.1, 0.8], [0.3, 0.8], [0.3, 1]], dwell: 0.5, margin: 0.1}
