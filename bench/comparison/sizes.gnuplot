# Latency and bandwidth by size. $data has a test, a size, and a named column for each library.
set terminal svg size 960,380 font "sans-serif,12" background "white" noenhanced
set datafile separator tab
set datafile missing NaN
stats $data using 2 skip 1 nooutput
libraries = STATS_columns - 2
array colours = ["#1f5fa8", "#d55e00", "#c99700", "#009e73", "#b0479b", "#777777"]
set multiplot layout 1,2
set border 3
set tics nomirror
set grid ytics linetype 1 linecolor "#e4e4e4"
set logscale x 2
set xtics ("8 B" 8, "256 B" 256, "4 KiB" 4096, "64 KiB" 65536, "1 MiB" 1048576)
set key top left Left reverse samplen 1.5
do for [test in "latency bandwidth"] {
    if (test eq "latency") {
        set title "Latency on one host, µs; lower is better"
        set logscale y
    } else {
        set title "Bandwidth on one host, MB/s; higher is better"
        unset logscale y
        unset key
        set yrange [0:*]
    }
    plot for [index = 1:libraries] $data using 2:(strcol(1) eq test ? column(index + 2) : NaN) \
        with linespoints pointtype 7 pointsize 0.5 linewidth (index == 1 ? 3 : 1.2) \
        linecolor rgb colours[index] title columnhead(index + 2)
}
unset multiplot
