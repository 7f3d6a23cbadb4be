//go:build linux

package layers

import (
	"encoding/binary"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dozekube/dozekube/pkg/internal/onnode/machine/machinetest"

	"github.com/dozekube/dozekube/pkg/internal/base/etcd"
)

type revision struct {
	key    string
	object interface{ Marshal() ([]byte, error) }
}

func writeDatabase(f *machinetest.Fake, revisions ...revision) {
	f.Write(filepath.Dir(state+database) + "/")
	db, err := bbolt.Open(f.At(state+database), 0o600, &bbolt.Options{NoSync: true})
	f.Must(err)
	f.Must(errors.Join(db.Update(func(tx *bbolt.Tx) error {
		_, _ = tx.CreateBucket([]byte("meta"))
		keys, _ := tx.CreateBucket([]byte("key"))
		for i, r := range revisions {
			message := protowire.AppendString(protowire.AppendTag(nil, etcd.Key, protowire.BytesType), "/registry/"+r.key)
			message = protowire.AppendVarint(protowire.AppendTag(message, 3, protowire.VarintType), uint64(i))
			if r.object != nil {
				raw, err := r.object.Marshal()
				f.Must(err)
				envelope, err := (&runtime.Unknown{Raw: raw}).Marshal()
				f.Must(err)
				message = protowire.AppendString(protowire.AppendTag(message, etcd.Value, protowire.BytesType), objectMagic+string(envelope))
			}
			f.Must(keys.Put(binary.BigEndian.AppendUint64(nil, uint64(i)), message))
		}
		return nil
	}), db.Close()))
}

func TestVolumesAreReadFromEtcd(t *testing.T) {
	pod := func(paths ...string) (template corev1.PodTemplateSpec) {
		template.Spec.Volumes = []corev1.Volume{{Name: "other", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		for _, p := range paths {
			template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: p}}})
		}
		return template
	}
	volume := func(source corev1.PersistentVolumeSource) *corev1.PersistentVolume {
		return &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: source}}
	}
	r := newRig(t, machinetest.Container(t))
	writeDatabase(r.Fake,
		revision{"pods/a/gone", &corev1.Pod{Spec: pod("/gone").Spec}},
		revision{"pods/a/b", &corev1.Pod{Spec: pod("/1", "/2").Spec}},
		revision{"deployments/a/b", &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: pod("/former")}}},
		revision{"deployments/a/b", &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: pod("/3")}}},
		revision{"statefulsets/a/b", &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Template: pod("/4")}}},
		revision{"daemonsets/a/b", &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Template: pod("/5")}}},
		revision{"jobs/a/b", &batchv1.Job{Spec: batchv1.JobSpec{Template: pod("/6")}}},
		revision{"cronjobs/a/b", &batchv1.CronJob{Spec: batchv1.CronJobSpec{JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: pod("/7")}}}}},
		revision{"persistentvolumes/a", volume(corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/8"}})},
		revision{"persistentvolumes/b", volume(corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/9"}})},
		revision{"pods/a/gone", nil},
	)
	paths, err := r.node.listVolumes()
	if got := strings.Join(paths, " "); err != nil || got != "/1 /2 /3 /4 /5 /6 /7 /8 /9" {
		t.Errorf("got %s, %v", got, err)
	}
	r.Want(work)
}
