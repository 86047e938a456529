package jobsfile

import (
	"encoding/json"
	"reflect"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/shedlock-go/shedlock/schedule/jobconfig"
)

func TestAServiceReadsTheSameJobs(t *testing.T) {
	t.Setenv("SHEDLOCK_URL", "memory:")
	text := sample(t) + "  - {name: delay, fixed_delay: 1d, local: true, command: x}\n"
	f, err := load(text)
	if err != nil {
		t.Fatal(err)
	}
	var fromYAML, fromJSON struct{ Jobs []jobconfig.Job }
	if err := yaml.Unmarshal([]byte(text), &fromYAML); err != nil {
		t.Fatal(err)
	}
	data, err := json.Marshal(fromYAML)
	if err == nil {
		err = json.Unmarshal(data, &fromJSON)
	}
	if err != nil || !reflect.DeepEqual(fromJSON, fromYAML) {
		t.Fatalf("%s gives %+v, %v", data, fromJSON, err)
	}
	for i, want := range f.Jobs {
		if got := fromYAML.Jobs[i].WithTask(nil); want.Enabled && !reflect.DeepEqual(got, want.Job) {
			t.Errorf("got\n%+v, want\n%+v", got, want.Job)
		}
	}
	for _, bad := range []string{`{"zone": "Mars"}`, `{"jitter": "soon"}`, `{"jitter": -1}`, `{"jitter": true}`} {
		if yaml.Unmarshal([]byte(bad), new(jobconfig.Job)) == nil || json.Unmarshal([]byte(bad), new(jobconfig.Job)) == nil {
			t.Errorf("%s is accepted", bad)
		}
	}
}
