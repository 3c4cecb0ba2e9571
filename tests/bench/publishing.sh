#!/bin/bash
# What bench/compare writes, given made-up runs.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

mkdir runs docs
python3 - "$sources/tests/bench/version_1.json" << 'END'
import json, sys
run = json.load(open(sys.argv[1]))
def save(name, label, latency, distance, path):
    common = dict(bytes=8, path=path, confirmed=True, distance_before=distance, distance_after=distance)
    results = [dict(common, test="latency", unit="us", median=latency),
               dict(common, test="bandwidth", unit="MB/s", median=400 if label == "Dunlin" else 500)]
    json.dump(dict(run, label=label, results=results), open(f"runs/{name}.json", "w"))
save("host.0.0", "Dunlin", 1, 50, "shared memory")  # near, which no peer met
save("host.0.1", "Dunlin", 3, 250, "shared memory")
save("host.1.0", "Slow", 9, 250, "shared memory")
save("host.2.0", "Quick", 6, 250, "shared memory")
save("tcp.0.0", "Dunlin", 1, 50, "tcp on lo")
save("tcp.1.0", "Cheat", 0.1, 50, "shared memory")
save("tcp.2.0", "Honest", 40, 250, "lo")
save("crowd.0.0", "Dunlin", 1, 50, "shared memory")
save("crowd.1.0", "Quick", 5, 250, "shared memory")
json.dump([dict(library="Dunlin", test="latency", bytes=8, unit="us", program="osu_latency", median=ours, theirs=2)
           for ours in (1.8, 2, 2.4)], open("runs/osu.json", "w"))
END
publish=(python3 -B "$sources/bench/comparison/publish.py" runs docs)
echo 'no marks' > docs/performance.md
fails 1 'lacks the line <!-- bench/compare' "${publish[@]}"

{ echo before && grep -m1 '^<!-- bench/compare' "$sources/docs/performance.md" && echo stale &&
    grep -m1 '^<!-- to here' "$sources/docs/performance.md" && echo after; } > docs/performance.md
"${publish[@]}" > output || fail "status $?"
same "$(grep -nE '^(before|stale|after)$' docs/performance.md | xargs)" "1:before $(wc -l < docs/performance.md):after"
same "$(grep '^| \(latency\|Dunlin\)' docs/performance.md)" "$(printf '%s\n' \
    '| latency, 8 B (far) | µs | 3.00 | 6.00 | Quick | 2.00 |' \
    '| latency, 8 B (mixed) | µs | 1.00 | 40.0 | Honest | 40.00 |' \
    '| latency, 8 B | µs | 1.00 | 5.00 | Quick | 5.00 |' \
    "| Dunlin | latency, 8 B | \`osu_latency\` | µs | 2.00 | 2.00 | 1.00 | 0.90 to 1.20 |")"
# The sixth root of 2 x 10 x 5 x 0.8 x 0.8 x 0.8.
[[ $(xargs < output) == *'is 1.93 times as fast'*'behind on 3'* ]] || fail "$(< output)"
grep -q 'TCP latency, 8 B' docs/performance.svg || fail 'the ratios are not drawn'
grep -q 'Quick' docs/performance_by_size.svg || fail 'the sizes are not drawn'
