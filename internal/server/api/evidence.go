package api

func (a *API) evidence() {}
