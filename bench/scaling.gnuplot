# Draws the figures in the file that is its argument, as SVG on standard output.
set terminal svg size 960,600 font "sans-serif,12" background "white"
set multiplot layout 2,3 title "Simulated in a LogGP model, 12 ranks on each node"
set logscale x 2
set xrange [2:2048]
set xtics 2,4
set xlabel "nodes"
set ylabel "microseconds"
set grid
set key top left Left reverse samplen 1.5

array kinds = ["barrier", "allreduce", "allreduce", "alltoall", "bcast", "bcast"]
array bytes = [0, 8, 1048576, 8, 8, 1048576]
array titles = ["Barrier", "Allreduce, 8 B", "Allreduce, 1 MiB", "Alltoall, 8 B", \
                "Broadcast, 8 B", "Broadcast, 1 MiB"]
set datafile missing NaN
do for [panel = 1:6] {
    set title titles[panel]
    if (bytes[panel] > 8) { set yrange [0:900] } else { set yrange [0:*] }
    figure(index) = strcol(1) eq kinds[panel] && $2 == bytes[panel] ? column(index) : NaN
    plot ARG1 using 3:(figure(5)) with linespoints pointtype 7 pointsize 0.4 linewidth 2 \
             linecolor "#1f5fa8" title "simulated", \
         ARG1 using 3:(figure(6)) with lines dashtype 2 linewidth 2 linecolor "#777777" \
             title "lower bound"
}
unset multiplot
