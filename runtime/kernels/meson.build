# libc only, so that this folder cross-compiles alone.
kernel_sources = files(
  'conversion.c',
  'conversion-box.c',
  'convert.c',
  'convert-copy.c',
  'convert-shuffle.c',
  'filter.c',
  'gather.c',
  'kernels.c',
  'maps.c',
  'paint.c',
  'preprocess.c',
  'scan.c',
  'tiling.c',
  'warp.c',
)
avx2_sources = files(
  'x86/convert.c',
  'x86/convert-copy.c',
  'x86/filter.c',
  'x86/maps.c',
  'x86/paint.c',
  'x86/preprocess.c',
  'x86/scan.c',
  'x86/warp.c',
)
neon_sources = files(
  'arm/convert.c',
  'arm/convert-copy.c',
  'arm/filter.c',
  'arm/maps.c',
  'arm/paint.c',
  'arm/preprocess.c',
  'arm/scan.c',
  'arm/warp.c',
)

# Instrumented, they would take minutes to optimise.
kernel_args = [get_option('b_sanitize') == 'none' ? '-O3' : '-Og']
simd_libs = []
if get_option('simd').allowed() and host_machine.cpu_family() == 'x86_64'
  kernel_args += '-DNPU_HAVE_AVX2'
  if avx2_sources.length() > 0
    simd_libs += static_library('npu-avx2', avx2_sources,
      c_args: kernel_args + ['-mavx2', '-mfma', '-mf16c'],
      include_directories: npu_inc,
      pic: true,
    )
  endif
elif get_option('simd').allowed() and host_machine.cpu_family() == 'aarch64'
  kernel_args += '-DNPU_HAVE_NEON'
  kernel_sources += neon_sources
endif

kernels_lib = static_library('npu-kernels', kernel_sources,
  c_args: kernel_args,
  include_directories: npu_inc,
  link_whole: simd_libs,
  dependencies: m_dep,
  pic: true,
)
kernels_dep = declare_dependency(link_with: kernels_lib, include_directories: npu_inc,
  dependencies: m_dep)
