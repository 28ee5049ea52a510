/* The real npuboxdecode, fed a scene's bytes and giving BBOX bytes. */
#pragma once

#include "benchmarks/bench.h"
#include "benchmarks/decode/scene.h"

BenchCase *bench_add_decode_element(BenchGroup *group, const Scene *scene);
