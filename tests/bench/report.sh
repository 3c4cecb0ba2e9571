#!/bin/bash
# The stored sample of the format's first version, which every release must read, and its page.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"
sample=$sources/tests/bench/version_1.json

derive() { # FILE STATEMENTS: the sample, changed by Python
    python3 -c 'import json, sys; run = json.load(open(sys.argv[1])); exec(sys.argv[2]); print(json.dumps(run))' \
        "$sample" "$2" > "$1"
}

# The text of page.html, a line for each row or paragraph; then its tags, and the places it refers to.
read_page() {
    python3 - > text << 'END'
import html.parser
tags, places = set(), set()
class Reader(html.parser.HTMLParser):
    def handle_starttag(self, tag, attributes):
        tags.add(tag)
        places.update(value[0] for name, value in attributes if name.endswith(("href", "src")) or name[:2] == "on")
        print({"td": "|", "br": "|", "tr": "\n", "p": "\n", "h2": "\n", "h3": "\n"}.get(tag, ""), end="")
    def handle_data(self, data):
        print(data.replace("\n", ""), end="")
Reader().feed(open("page.html", encoding="utf-8").read())
print("\ntags", *sorted(tags), "\nplaces", *sorted(places))
END
}

has() { grep -qF -- "$1" text || fail "the page lacks \"$1\""; }

dunlin-bench show "$sample" | tr -s ' ' > text
has 'bandwidth 1 MiB 2 238 MB/s 1.4% 95% rail0 + rail1'
has 'Ceiling 250 MB/s each way for rail0 + rail1'
{ printf '\xef\xbb\xbf\r\n' && sed 's/$/ \r/' "$sample"; } > windows.json
same "$(dunlin-bench show windows.json)" "$(dunlin-bench show - < "$sample")"

# The other machine is twice as fast and scales better, which its own base case must show.
derive other.json '
run["hosts"][1]["processor"] = "Faster"
run["results"] = [r for r in run["results"] if r["test"] in ("bandwidth", "solver")]
for result, median in zip(run["results"], (2 * run["results"][0]["median"], 119, 300, 160)):
    result.update(median=median, lower_quartile=median, upper_quartile=median)'
gives 'Wrote page.html' dunlin-bench report "$sample" other.json -o page.html
read_page
same "$(grep -m1 -E '^(How the|The runs|Speed)' text)" 'How the platforms differ'
same "$(sed -n '/^How the/,/^The runs/p' text | grep '^|')" '|Processor|AMD EPYC|AMD EPYC; Faster'
has '|bandwidth|1|1.00×'
has '|119 ±0% 0.50×|'
has 'speed-up 0.77, efficiency 38%'
has 'speed-up 1.88, efficiency 94%'
grep -q '^tags .* svg ' text || fail 'the page has no plot'

# A run that is far slower keeps two digits of its ratio.
derive slow.json 'run["results"] = [dict(run["results"][0], median=6000, upper_quartile=6000)]'
dunlin-bench report "$sample" slow.json -o - > page.html
read_page
has '|latency|1|0.0042×'

# Every text of a run stays text, for the browser and for gnuplot.
# shellcheck disable=SC2016 # the backquotes are for gnuplot
hostile='</td></svg><script>x</script><img src=y onerror="z"> &lt; `touch touched` %s%n é'"'"
HOSTILE=$hostile derive hostile.json '
import os
def spoil(value):
    if isinstance(value, dict):
        return {key: inner if key == "format" else spoil(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [spoil(inner) for inner in value]
    return value + os.environb[b"HOSTILE"].decode() if isinstance(value, str) else value
run["settings"][spoil("")] = ""
run["results"] = run["results"][:2]
globals()["run"] = spoil(run)'
derive plain.json 'run["results"] = []'
cp hostile.json '<img>.json'
dunlin-bench report plain.json '<img>.json' -o - > page.html || fail "status $?"
read_page
has "h1$hostile"
has "Dunlin 0.1.0 (MPI 5.0)$hostile"
! grep -E '^tags.* (script|img|link) |^places.* [^#]' text || fail 'text became markup'
[[ ! -e touched ]] || fail 'text became a command'

derive later.json 'run["version"] = 2'
fails 1 'later.json: its format is version 2, and this release reads up to 1' dunlin-bench show later.json
derive broken.json 'run["results"][3]["median"] = "238"'
fails 1 'broken.json: .results\[3\].median must be a number' dunlin-bench report broken.json
head -c 500 "$sample" > cut.json
fails 1 'cut.json: line [0-9]+ is not JSON' dunlin-bench show cut.json
fails 1 'longer than 16 MiB' dunlin-bench show /dev/zero
fails 1 'absent.json: No such file' dunlin-bench report absent.json
fails 2 'written over other.json' dunlin-bench report -o other.json "$sample"
fails 2 "needs a run's JSON" dunlin-bench report
fails 1 'needs gnuplot.*copy the JSON files' env PATH="$build/bin" dunlin-bench report "$sample"
[[ ! -e report.html ]] || fail 'a page was left'
