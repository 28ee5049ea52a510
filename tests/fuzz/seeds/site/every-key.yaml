version: 1
defaults: {models: cells.yaml, machine: one}
cameras:
  front:
    source: rtsp://127.0.0.1:8554/front
    credentials: secret
    frames: key
    threshold: 0.4
    interval: 2
    motion: 0.01
    models:
      - {manifest: cells.yaml, iou: 0.5, slice-size: 320, batch-size: 1}
      - {manifest: cells.yaml, labels: [red], min-size: 8, operate-on: detections, threshold: 0.6, track-interval: 5}
    track: {strong-threshold: 0.6, match-iou: 0.3, max-age: 1.5, similarity: 0.8, memory: 9}
    lines:
      "the door": {points: [[0.5, 0], [0.5, 1]], labels: [red], to: left, margin: 0.5}
    zones:
      till: {points: [[0.1, 0.8], [0.3, 0.8], [0.3, 1]], dwell: 5}
    redact: {style: blur, labels: [green]}
  back: {source: back.mp4, machine: two, track: false, redact: fill}
mqtt:
  broker: mqtts://127.0.0.1:8883
  topic: shop/cameras
  send: all
  max-queued: 100
  credentials: secret
  ca-file: secret
  cert-file: secret
  key-file: secret
snapshots: {folder: snapshots, max-mib: 10}
page: {listen: "127.0.0.1:8081", token: secret, hosts: [cameras.example]}
