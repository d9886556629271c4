def test_usage_the_cap_and_the_pause_from_the_command_line(api, model, installation):
    installation.settings |= {"url": api.url, "token": api.token}
    api.use(model, prices={"input": 100})
    api.put_chat(4)

    assert installation.run("jobs", "pause").returncode == 0
    job = api.submit("memory")
    assert "The queue is paused" in installation.run("jobs", "connections").stdout
    installation.run("jobs", "resume")
    api.wait(job)

    assert installation.run("usage", "--by", "profile").stdout.splitlines()[1].split() == [
        "main",
        "1",
        "1,000",
        "0",
        "20",
        "0.10",
    ]
    assert installation.run("cap", "--cost", 2).stdout == "Cost today: 0.10 of 2.00.\n"
