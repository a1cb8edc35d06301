# Gillespie's method for a birth-death process that starts empty. Prints the count every 0.25.
BEGIN {
    srand(seed)
    print "time,count"
    for (sample = 1; sample <= 20;) {
        rate = birth + death * count
        time -= log(1 - rand()) / rate
        for (; sample <= 20 && sample / 4 < time; sample++)
            print sample / 4 "," count + 0
        count += rand() * rate < birth ? 1 : -1
    }
}
