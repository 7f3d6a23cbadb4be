package apply

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnObjectThatIsBeingDeletedIsAwaited(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		f.apply("web", false, configMap("leaving", "1"), configMap("staying", "1"))
		objects := f.stamped("web", configMap("leaving", "1"), configMap("staying", "1"), configMap("new", "1"))
		leaving := f.find("ConfigMap", namespaceOf(objects[0]), "leaving")
		leaving.SetDeletionTimestamp(new(metav1.Now()))
		f.put(leaving)
		time.AfterFunc(time.Minute, func() { f.drop(leaving) })

		if err := f.set("web").AwaitDeletions(f.context(), objects); err != nil {
			t.Fatal(err)
		}
		if f.find("ConfigMap", leaving.GetNamespace(), "leaving") != nil {
			t.Error("it returned while the object was still there")
		}
	})
}
