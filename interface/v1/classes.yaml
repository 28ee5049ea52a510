version: 1
name: colours
model: {path: classifier.onnx}
preprocess: {resize: stretch}
decode: {type: classification, labels: [r, g, b]}
