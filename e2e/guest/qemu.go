//go:build linux

package guest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest/agent"
	"github.com/nodeboot/nodeboot/e2e/local"
)

// KernelArgs boot the harness's kernel quickly under emulation. Without address
// randomisation, QEMU reuses the code that it translated for earlier processes.
const KernelArgs = "console=ttyS0 quiet panic=-1 mitigations=off nokaslr norandmaps " +
	"init_on_alloc=0 audit=0 apparmor=0 cryptomgr.notests no_timer_check tsc=reliable"

// A machine is one QEMU process, from power on to power off.
type machine struct {
	process *os.Process
	started time.Time
	exited  chan struct{}
	stderr  bytes.Buffer // complete once exited is closed
	agent   *rpc.Client
	qmp     net.Conn
	replies *json.Decoder
}

func startMachine(t *testing.T, img image, disk, console string, opts Options) *machine {
	t.Helper()
	cmd := local.Command(t, "qemu-system-x86_64", qemuArgs(t, img, disk, console, opts)...)
	m := &machine{started: time.Now(), exited: make(chan struct{})}
	m.agent = rpc.NewClient(connect(t, cmd))
	m.qmp = connect(t, cmd)
	m.replies = json.NewDecoder(m.qmp)
	cmd.Stderr = &m.stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}

	started := make(chan error)
	go func() {
		defer close(m.exited)
		runtime.LockOSThread() // Pdeathsig follows the thread that started the process.
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Being killed is a usual end.
		}
	}()
	require.NoError(t, <-started)
	m.process = cmd.Process
	for _, f := range cmd.ExtraFiles {
		require.NoError(t, f.Close())
	}
	if err := m.monitor("qmp_capabilities"); err != nil {
		m.kill()
		t.Fatalf("QEMU did not start: %v\n%s", err, &m.stderr)
	}
	return m
}

// connect returns one end of a socket, and gives cmd the other as its next descriptor.
func connect(t *testing.T, cmd *exec.Cmd) net.Conn {
	t.Helper()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	cmd.ExtraFiles = append(cmd.ExtraFiles, os.NewFile(uintptr(fds[0]), "qemu"))
	ours := os.NewFile(uintptr(fds[1]), "harness")
	conn, err := net.FileConn(ours)
	require.NoError(t, errors.Join(err, ours.Close()))
	return conn
}

func qemuArgs(t *testing.T, img image, disk, console string, opts Options) []string {
	t.Helper()
	cmdline := []string{KernelArgs, "nodeboot.e2e", "systemd.mask=ssh.service"}
	if opts.Suite == Forky {
		cmdline = append(cmdline, "highres=off") // its scheduler sets a timer at each switch, which is dear to emulate
	}
	if !opts.CloudInit {
		cmdline = append(cmdline, "cloud-init=disabled")
	}
	if !opts.Network {
		cmdline = append(cmdline, "systemd.mask=systemd-networkd.service", "systemd.mask=systemd-networkd.socket")
	}
	args := []string{
		"-nodefaults", "-display", "none", "-no-reboot", // -nodefaults also means no NIC.
		"-machine", "q35,sata=off,smbus=off", "-accel", accelerator(), "-smp", "1", "-m", "2048",
		"-kernel", img.kernel(), "-initrd", img.initrd(),
		"-append", strings.Join(append(cmdline, opts.KernelArgs...), " "),
		"-chardev", "file,id=console,append=on,path=" + escape(console), "-serial", "chardev:console",
		"-chardev", "socket,id=agent,fd=3", "-device", "virtio-serial-pci,max_ports=2",
		"-device", "virtserialport,chardev=agent,name=" + agent.Port,
		"-chardev", "socket,id=qmp,fd=4", "-mon", "chardev=qmp,mode=control",
		"-device", "virtio-rng-pci",
		// The host need not sync: its own power is never cut.
		"-drive", "if=virtio,format=raw,cache=unsafe,file=" + escape(disk),
	}
	for _, drive := range opts.Drives {
		args = append(args, "-drive", "if=virtio,format=raw,readonly=on,file="+escape(drive.Build(t)))
	}
	return slices.Concat(args, opts.SMBIOS.args(), opts.QEMUArgs)
}

func (s SMBIOS) args() []string {
	var args []string
	for _, field := range []struct{ option, value string }{
		{"type=1,manufacturer=", s.SysVendor},
		{"type=1,product=", s.ProductName},
		{"type=1,serial=", s.ProductSerial},
		{"type=1,uuid=", s.ProductUUID},
		{"type=3,asset=", s.ChassisAssetTag},
	} {
		if field.value != "" {
			args = append(args, "-smbios", field.option+escape(field.value))
		}
	}
	return args
}

// escape protects a value inside one of QEMU's comma-separated options.
func escape(value string) string { return strings.ReplaceAll(value, ",", ",,") }

// accelerator asks the CPU too, since some sandboxes offer a /dev/kvm that runs nothing.
func accelerator() string {
	cpu, err := os.ReadFile("/proc/cpuinfo")
	const readWrite = 6
	if err == nil && regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpu) && syscall.Access("/dev/kvm", readWrite) == nil {
		return "kvm"
	}
	return "tcg"
}

// monitor runs a QMP command that takes no arguments.
func (m *machine) monitor(command string) error {
	if err := m.qmp.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(m.qmp, `{"execute": %q}`, command); err != nil {
		return err
	}
	for { // The greeting and events come on the same stream.
		var reply struct{ Return, Error json.RawMessage }
		switch err := m.replies.Decode(&reply); {
		case err != nil:
			return err
		case reply.Error != nil:
			return fmt.Errorf("%s: %s", command, reply.Error)
		case reply.Return != nil:
			return nil
		}
	}
}

// call runs a method of the agent. The method's own failure is an rpc.ServerError.
func (m *machine) call(method string, arg, reply any, timeout time.Duration) error {
	done := make(chan error, 1)
	go func() { done <- m.agent.Call("Agent."+method, arg, reply) }()
	select {
	case err := <-done:
		return err
	case <-time.After(timeout):
		return fmt.Errorf("the guest gave no answer in %s", timeout)
	}
}

func (m *machine) kill() {
	_ = m.process.Kill() // It may have exited already.
	<-m.exited
	_ = m.agent.Close()
	_ = m.qmp.Close()
}
