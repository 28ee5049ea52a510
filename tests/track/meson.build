test('track', executable('test-tracker', 'test-tracker.c', 'scene.c',
  dependencies: test_support_dep), timeout: 240)
