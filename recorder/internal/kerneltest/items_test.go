//go:build kernel && linux

package kerneltest

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// itemCheck gives the number of items, how many have more or fewer rows than
// there were reads, and how many values differ from the test driver's formulas.
const itemCheck = `
WITH items AS (
	SELECT counter[6:]::HUGEINT AS i, time_ns::HUGEINT AS t, t // 1000 AS us, i % 4 + 1 AS k,
		(value::HUGEINT + (1::HUGEINT << 64)) % (1::HUGEINT << 64) AS got
	FROM s
), checked AS (
	SELECT i, count(*) AS n, count(*) FILTER (i > 14 AND got IS DISTINCT FROM CASE
		WHEN i = 15 THEN NULL
		WHEN i = 16 THEN least(us % 1000000, 1000000 - us % 1000000)
		WHEN i = 17 THEN us % 100000
		WHEN i = 18 THEN 25 * (t // 100000000 * 2000000 + least(t % 100000000, 2000000))
		WHEN i = 19 THEN t + (1::HUGEINT << 63)
		WHEN i < 32 THEN i
		WHEN i < 64 THEN (k * t + i) % (1::HUGEINT << 32)
		WHEN i < 96 THEN (k * t * 16777217 + i) % (1::HUGEINT << 56)
		ELSE us * i END) AS wrong
	FROM items GROUP BY i
)
SELECT count(*), count(*) FILTER (n != (SELECT count(DISTINCT tick_ns) FROM s)), sum(wrong) FROM checked`

func TestItemsMatchTheDriversFormulas(t *testing.T) {
	needsPatch(t)
	const uverbs = "--source uverbs --device rxe0 "
	record(t, nobody, uverbs+"--items 200 --duration 300ms").expect(itemCheck, "1,0,0")
	record(t, nobody, uverbs+"--items 0-4095 --rate 50Hz --duration 500ms").expect(itemCheck, "4095,0,0")

	c := record(t, nobody, uverbs+"--items 0-255 --rate 1kHz --duration 1500ms")
	c.expect(itemCheck, "255,0,0")
	stream := c.metadata().Streams[0]
	t.Logf("%+v", stream)
	c.expect("SELECT count(*) FROM s WHERE counter = 'item_200'", fmt.Sprint(stream.Reads))
	rates := c.ask("query", "--counter item_200")[0]
	expectNear(t, "item 200's p50", rates.P50, 200e6, 0.01)
	expectNear(t, "item 200's p99", rates.P99, 200e6, 0.01)
}

func TestUverbsSaysWhyItCannot(t *testing.T) {
	if patched() {
		refuses(t, nobody, "--source uverbs --items 4090-4100", 2, "has no item 4096")
		refuses(t, nobody, "--source uverbs", 1, "--items")
		refuses(t, nobody, "--source uverbs --items 15", 1, "no counter can be read")
		return
	}
	refuses(t, nobody, "--source uverbs", 1, "lacks read_counters_ex")
	refuses(t, nobody, "--items 0-14", 1, "lacks read_counters_ex")
}

func writeCatalog(t *testing.T, table string) string {
	path := filepath.Join(t.TempDir(), "catalog.csv")
	if err := os.WriteFile(path, []byte(table), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAutoTakesTheBestSource(t *testing.T) {
	c := record(t, root, "--device rxe0 --duration 200ms --catalog "+writeCatalog(t, "name,item\nsent_pkts,0\n"))
	want := map[string]string{"sent_pkts": "netlink", "tx_packets": "netlink", "rcvd_pkts": "netlink"}
	if patched() {
		want["sent_pkts"], want["tx_packets"] = "uverbs", "uverbs"
	}
	for _, series := range c.metadata().Series {
		if want[series.Counter] == series.Source {
			delete(want, series.Counter)
		}
	}
	if len(want) > 0 {
		t.Errorf("not recorded: %v", want)
	}
}

func TestNarrowAndStaleItems(t *testing.T) {
	needsPatch(t)
	untilJudged(t, recordNarrowAndStale)
}

func recordNarrowAndStale(t *testing.T) (judged bool) {
	catalog := writeCatalog(t, "name,item,kind,bits\nnarrow,35,counter,32\nwide,67,counter,56\nstale,100,counter,64\n")
	c := record(t, root, "--source uverbs --device rxe0 --duration 8s --catalog "+catalog)
	// Both wrap every 1.07 s. After a gap of half that, nobody can tell a wrap from a reset.
	for counter, perNs := range map[string]uint64{"narrow": 4, "wide": 4 * (1<<24 + 1)} {
		want := c.sql(fmt.Sprintf(`SELECT sum(gap::HUGEINT * %d), max(gap) < 500e6, count(*) FILTER (fell) >= 7 FROM (
			SELECT time_ns - lag(time_ns) OVER w AS gap, value < lag(value) OVER w AS fell FROM s WHERE counter = '%s' WINDOW w AS (ORDER BY time_ns))`, perNs, counter))
		if strings.Contains(want, ",false,") {
			return false
		}
		if got := fmt.Sprint(c.ask("query", "--counter "+counter)[0].Delta, ",true,true"); got != want {
			t.Errorf("query gives %s the delta %s, want %s", counter, got, want)
		}
		c.expect("SELECT sum(delta), true, true FROM s WHERE counter = '"+counter+"'", want)
	}
	stale := c.ask("query", "--counter stale")[0]
	expectNear(t, "the stale item's min", stale.Min, 100e6, 0.001)
	expectNear(t, "the stale item's max", stale.Max, 100e6, 0.001)
	return true
}

func TestBurstsAreCounted(t *testing.T) {
	needsPatch(t)
	c := record(t, root, "--source uverbs --device rxe0 --items 18 --duration 3s")
	// Late reads smear a burst, but it stays far above this rate. Two can be
	// told apart only if a whole interval lies between them.
	found := len(c.ask("bursts", "--counter item_18 --above 1000"))
	counts := strings.Split(c.sql(`SELECT count(*) FILTER (moved AND NOT coalesce(before, false)), max(gap) < 49e6 FROM (
		SELECT delta > 0 AS moved, lag(delta > 0) OVER w AS before, time_ns - lag(time_ns) OVER w AS gap FROM s WINDOW w AS (ORDER BY time_ns))`), ",")
	periods, _ := strconv.Atoi(c.sql("SELECT max(time_ns) // 100000000 - (min(time_ns) - 2000000) // 100000000 FROM s"))
	t.Logf("%d bursts found; the driver made %d", found, periods)
	if strconv.Itoa(found) != counts[0] || counts[1] == "true" && found != periods {
		t.Errorf("the samples show %s", counts[0])
	}
}
