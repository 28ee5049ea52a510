/* The peers that are timed only where they are installed. Each adds its case for a scene of one
 * float head and appends the boxes that it keeps to @boxes, best first; or it leaves a note and
 * returns NULL. */
#pragma once

#include "benchmarks/bench.h"
#include "benchmarks/decode/scene.h"

/* @boxes holds gfloat[4]: x, y, width and height. */
typedef BenchCase *(*AddPeerFunc)(BenchGroup *group, const Scene *scene, GArray *boxes);

BenchCase *bench_add_nnstreamer_decoder(BenchGroup *group, const Scene *scene, GArray *boxes);
BenchCase *bench_add_tensordec(BenchGroup *group, const Scene *scene, GArray *boxes);
